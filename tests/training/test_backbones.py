import json
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import tensorflow as tf
import tifffile

import maskrecords
from maskrecords.errors import DataError
from maskrecords.ops.scaling import Scaler
from maskrecords.serving.exported import ExportedModel
from maskrecords.training import assembly
from maskrecords.training.backbones.files import find_backbone
from maskrecords.training.backbones.resnet import load_encoder
from maskrecords.training.planning import plan_training
from tests.support.backbones import DEVIATION, MEAN, numpy_features, resnet_weights, write_backbone
from tests.support.sources import save_image

RESNET18 = "timm/resnet18.a1_in1k"
IMAGE = np.random.default_rng(0).integers(0, 256, (70, 97, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone") / "resnet")


def features(backbone, scaled):
    levels = load_encoder(backbone, scaled.shape[-1])(np.float32(scaled)[None], training=False)
    return [level[0].numpy() for level in levels]


def assert_same_levels(found, expected):
    for level, other in zip(found, expected, strict=True):
        assert other.any()
        np.testing.assert_allclose(level, other, atol=1e-4 * other.max())


@pytest.mark.parametrize("bottleneck", [False, True])
def test_the_encoder_equals_numpy_on_even_and_odd_sides(tmp_path, bottleneck):
    weights = resnet_weights(bottleneck=bottleneck, blocks=(2, 1, 3, 1))
    backbone, scaled = find_backbone(str(write_backbone(tmp_path / "b", weights))), IMAGE / 64 - 2

    assert_same_levels(features(backbone, scaled), numpy_features(weights, scaled))


@pytest.mark.parametrize("channels", [1, 2, 4, 7])
def test_equal_channels_give_the_features_of_a_grey_photo(folder, channels):
    grey = IMAGE[..., :1] / 64 - 2

    found = features(find_backbone(str(folder)), grey.repeat(channels, axis=-1))

    assert_same_levels(found, numpy_features(resnet_weights(), grey.repeat(3, axis=-1)))


@pytest.mark.slow
def test_resnet18_from_the_hub_gives_timms_features_of_stored_pixels(built, tmp_path):
    try:
        for file in ("config.json", "model.safetensors"):
            huggingface_hub.hf_hub_download(RESNET18, file)
    except OSError as error:
        pytest.skip(f"Hugging Face does not serve {RESNET18} here: {error}")
    plan = plan_training(built.out, tmp_path, backbone=RESNET18)
    scaler = Scaler(plan.description.normalize, plan.description.pixels, graph=None)

    found = features(plan.backbone, scaler.scale(IMAGE).numpy())

    # From timm 1.0.27's own model in PyTorch: each level's sum over the channels, at two corners.
    first = [108.4123, 211.4649, 172.585, 235.6, 8.572]
    last = [110.6375, 166.3277, 164.2825, 295.1508, 112.2683]
    assert [level[0, 0].sum() for level in found] == pytest.approx(first, rel=1e-3)
    assert [level[-1, -1].sum() for level in found] == pytest.approx(last, rel=1e-3)
    scaled = (IMAGE / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    assert_same_levels(found, numpy_features(plan.backbone.read_weights(), scaled))


@pytest.mark.parametrize(
    ("channels", "dtype", "expected"),
    [
        (3, "uint8", "mean=127.5:102.0:76.5,deviation=51.0:63.75:76.5"),
        (1, "uint8", "mean=102.0,deviation=63.75"),
        (1, "uint16", None),
        (3, "float32", None),
        (5, "uint8", None),
    ],
)
def test_its_own_scaling_is_for_8_bit_photos(folder, channels, dtype, expected):
    assert find_backbone(str(folder)).normalization(channels, dtype) == expected


def test_the_rate_and_the_scaling_follow_the_backbone_unless_given(built, folder, tmp_path):
    usual = plan_training(built.out, tmp_path, backbone=folder)
    given = plan_training(
        built.out, tmp_path, backbone=folder, normalize="standard", learning_rate=1
    )

    assert usual.options.peak_rate < plan_training(built.out, tmp_path).options.peak_rate
    assert (given.description.normalize, given.options.peak_rate) == ("standard", 1)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["segment", "instances", "detect", "classify"])
def test_every_tasks_network_starts_with_the_pretrained_weights(lesson, folder, tmp_path, task):
    plan = plan_training(lesson(task), tmp_path, task=task, backbone=folder, width=2, size=(21, 38))
    network = assembly.make_network(plan, plan.description, plan.frame, 3, "mixed_bfloat16")
    batch = next(iter(assembly.make_batches(plan, plan.description, "train")))

    with tf.GradientTape() as tape:
        logits = tf.cast(network(batch["image"], training=False), tf.float32)
        loss = assembly.make_loss(plan.options)(logits, batch)

    # A warm start for another task copies them by their position.
    pretrained = load_encoder(plan.backbone, 3).get_weights()
    for found, expected in zip(network.get_weights(), pretrained, strict=False):
        np.testing.assert_array_equal(found, expected)
    slopes = tape.gradient(loss, [weight.value for weight in network.trainable_weights])
    assert all(slope is not None and np.isfinite(slope).all() for slope in slopes)


@pytest.fixture(scope="module")
def trained(lesson, folder, tmp_path_factory):
    """Returns a model's folder, its options and its result. Do not change it."""
    model = tmp_path_factory.mktemp("pretrained") / "model"
    options = {"backbone": folder, "width": 8, "steps": 60, "learning_rate": 0.02}
    return model, options, maskrecords.train(lesson(), model, **options)


@pytest.mark.slow
def test_the_model_learns_and_scales_pixels_with_tensorflow_alone(trained, tmp_path):
    model, _, result = trained
    path = save_image(tmp_path / "new.png", IMAGE[:32, :32])
    code = (
        "import sys; sys.modules.update(maskrecords=None, safetensors=None, huggingface_hub=None)\n"
        "import tensorflow as tf\n"
        "model, file = tf.saved_model.load(sys.argv[1]), tf.io.read_file(sys.argv[2])\n"
        "assert model.signatures['serving_default'](file[None])['class_map'].shape == (1, 32, 32)\n"
        "print(model.signatures['preprocess'](file)['views'][0].numpy().tolist())"
    )

    ended = subprocess.run(
        [sys.executable, "-c", code, model, path], capture_output=True, text=True
    )

    assert ended.returncode == 0, ended.stderr
    expected = (IMAGE[:32, :32] / 255 - MEAN) / DEVIATION
    np.testing.assert_allclose(json.loads(ended.stdout), expected, atol=1e-5)
    assert (result.steps, result.epochs, result.metrics["iou"] > 0.8) == (60, 7, True)


@pytest.mark.slow
def test_a_run_resumes_only_with_its_backbone_and_loss(trained, lesson, tmp_path):
    model, options, result = trained
    options = {**options, "resume": True, "checkpoints": model / "checkpoints"}
    other = write_backbone(tmp_path / "other", resnet_weights(seed=1))

    for name, value in (("backbone", other), ("loss", "dice")):
        with pytest.raises(maskrecords.UsageError, match=f"found one with {name} "):
            maskrecords.train(lesson(), tmp_path / "model", **options | {name: value})
    resumed = maskrecords.train(lesson(), tmp_path / "model", **options)

    assert (resumed.loss, resumed.metrics) == (result.loss, result.metrics)


@pytest.mark.slow
def test_a_warm_start_serves_another_task_on_deep_images_of_five_channels(
    trained, folder, tmp_path
):
    rng, (model, _, _) = np.random.default_rng(0), trained
    for number in range(4):
        (parent := tmp_path / "src" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 4096, (19, 35, 5), np.uint16)
        tifffile.imwrite(parent / f"{number}.tif", pixels, photometric="minisblack", planarconfig=1)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="train=1")
    options = {"task": "classify", "steps": 1, "learning_rate": 1e-9, "warm_start": model}

    with pytest.raises(maskrecords.UsageError, match=f"Give --backbone {folder}"):
        maskrecords.train(tmp_path / "out", tmp_path / "model", **options)
    maskrecords.train(tmp_path / "out", tmp_path / "model", backbone=folder, **options)

    found, earlier = ExportedModel(tmp_path / "model"), ExportedModel(model)
    assert (found.description.normalize, found.weights[0].shape) == ("standard", (7, 7, 5, 4))
    kernels = [place for place, weight in enumerate(found.weights) if weight.ndim == 4][1:]
    assert len(kernels) == 11
    for place in kernels:
        np.testing.assert_allclose(found.weights[place], earlier.weights[place], atol=1e-6)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnet18d"}, "resnet152, found resnet18d. Give"),
        ({"model_args": {"act_layer": "silu"}}, "found resnet18 with the model_args"),
        ({"pretrained_cfg": {"mean": [0.5], "std": [0.5]}}, "without an RGB `mean`"),
    ],
)
def test_another_architecture_is_refused(tmp_path, config, message):
    with pytest.raises(maskrecords.UsageError, match=message):
        find_backbone(str(write_backbone(tmp_path / "b", **config)))


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("layer2.0.bn1.bias", None, "there is no layer2.0.bn1.bias"),
        ("layer1.0.se.fc1.weight", np.zeros(4), "no layer takes layer1.0.se.fc1.weight"),
        ("conv1.weight", np.zeros((4, 1, 7, 7)), "not for RGB"),
        ("layer1.0.conv2.weight", np.zeros((4, 2, 3, 3)), "shape"),
    ],
)
def test_other_weights_are_refused(tmp_path, name, tensor, message):
    weights = {
        key: each for key, each in (resnet_weights() | {name: tensor}).items() if each is not None
    }

    with pytest.raises(DataError, match=f"model.safetensors: expected .*{message}"):
        load_encoder(find_backbone(str(write_backbone(tmp_path / "b", weights))), 3)


def test_missing_and_damaged_files_end_in_messages(tmp_path, monkeypatch):
    weights = write_backbone(tmp_path / "b") / "model.safetensors"
    weights.write_text("version 1 of a pointer to a large file")
    with pytest.raises(DataError, match="git lfs pull"):
        find_backbone(str(weights.parent)).read_weights()
    with pytest.raises(maskrecords.UsageError, match="expected a folder with"):
        find_backbone(str(weights))
    weights.unlink()
    with pytest.raises(maskrecords.UsageError, match=f"found no {weights}"):
        find_backbone(str(weights.parent))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(maskrecords.UsageError, match="found neither"):
        find_backbone(str(tmp_path / "nowhere"))
    with pytest.raises(maskrecords.MaskRecordsError, match="could not download"):
        find_backbone("nobody/nothing")
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(maskrecords.MaskRecordsError, match=r"maskrecords\[backbones\]"):
        find_backbone(RESNET18)
