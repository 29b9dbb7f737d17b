import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import maskrecords
from maskrecords.training import assembly
from maskrecords.training.devices import find_devices
from maskrecords.training.learner import Learner
from maskrecords.training.planning import plan_training
from maskrecords.training.tasks.functions import FUNCTIONS
from tests.support.sources import save_image

pytestmark = pytest.mark.slow


def learn(out, steps, **options):
    """Returns a learner of a narrow reference network after some steps, and their losses."""
    plan = plan_training(out, out.parent / "unused", width=2, **options)
    model = plan.description
    keras.utils.set_random_seed(0)
    learner = Learner(
        lambda precision: assembly.make_network(plan, model, plan.frame, 3, precision),
        FUNCTIONS[model.task].loss,
        plan.options,
        steps,
        find_devices(plan.options),
    )
    batches = assembly.make_batches(plan, model, "train").take(steps)
    return learner, [float(learner.step(batch)) for batch in batches]


@pytest.mark.parametrize("task", ["instances", "detect"])
def test_a_step_compiles_with_xla_and_traces_once(built, task):
    learner, losses = learn(built.out, 12, task=task, size=(21, 27), xla=True, learning_rate=0.02)

    (traced,) = learner.step._list_all_concrete_functions()
    compiled = [op for op in traced.graph.get_operations() if "_XlaMustCompile" in op.node_def.attr]
    assert any(op.get_attr("_XlaMustCompile") for op in compiled)
    assert learner.step.experimental_get_tracing_count() == 1
    assert np.mean(losses[-4:]) < np.mean(losses[:4])


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns_and_leaves_keras_as_it_was(lesson, precision):
    options = {"model": "tests.support.networks:pointwise", "learning_rate": 0.05}

    learner, losses = learn(lesson(), 30, precision=precision, **options)

    assert learner.network.layers[0].compute_dtype == precision.removeprefix("mixed_")
    assert keras.config.dtype_policy().name == "float32"
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("task", ["instances", "detect"])
def test_objects_among_regions_are_learnt_from_windows_of_long_images(tmp_path, task):
    for number, shape in enumerate([(20, 50), (44, 22)]):
        classes, objects = np.zeros((2, *shape), np.uint8)
        classes[:6], classes[10:16, 8:14], objects[10:16, 8:14] = 1, 2, 1
        save_image(tmp_path / f"src/JPEGImages/{number}.png", classes * 100)
        save_image(tmp_path / f"src/SegmentationClass/{number}.png", classes)
        save_image(tmp_path / f"src/SegmentationObject/{number}.png", objects)
    shape = {"size": 16, "resize": "short-side", "channels": 3}
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="train=1", **shape)
    assert plan_training(tmp_path / "out", tmp_path / "model", task=task).has_regions

    _, losses = learn(tmp_path / "out", 20, task=task, learning_rate=0.05)

    assert np.mean(losses[-4:]) < np.mean(losses[:4])


def linear(input_shape, output_shape):
    layers = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(output_shape[0])]
    return keras.Sequential([keras.Input(input_shape), *layers])


def on_two_devices(labelled, masked, model_dir):
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    (alone, expected), (mirrored, found) = (
        learn(Path(labelled), 5, task="classify", model=linear, strategy=strategy)
        for strategy in ("default", "mirrored")
    )
    assert len(mirrored.network.weights[0].value.values) == 2
    assert mirrored.step.experimental_get_tracing_count() == 1
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    np.testing.assert_allclose(*(m.network.get_weights()[0] for m in (alone, mirrored)), atol=1e-5)

    with pytest.raises(maskrecords.UsageError, match="multiple of the 2 devices"):
        learn(Path(masked), 1, strategy="mirrored", batch_size=3)
    options = {"width": 8, "epochs": 12, "learning_rate": 0.02, "strategy": "mirrored", "xla": True}
    assert maskrecords.train(masked, model_dir, **options).metrics["iou"] > 0.7


def test_two_devices_learn_what_one_does(lesson, tmp_path):
    # Devices can be divided only before TensorFlow first uses them.
    code = "import sys, tests.training.test_learner as t; t.on_two_devices(*sys.argv[1:])"
    command = [sys.executable, "-c", code, lesson("classify"), lesson(), tmp_path]

    subprocess.run(command, check=True, timeout=600, cwd=Path(__file__).parents[2])
