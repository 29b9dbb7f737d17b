"""Small TFX pipelines, and checks of what they push."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import maskrecords_tfx

REPOSITORY = Path(__file__).parents[2]
TFX_BIN = Path(sys.executable).parent

QUICK_FLAGS = ["--size=32", "--workers=0", "--epochs=1", "--width=4", "--allow-constant"]


def quick_config(src, root, build=None, train=None, blessing=None, **rest):
    return maskrecords_tfx.PipelineConfig(
        src=src,
        root=root,
        build={"size": 32, "workers": 0, **(build or {})},
        train={"epochs": 1, "width": 4, **(train or {})},
        blessing={"allow_constant": True} if blessing is None else blessing,
        **rest,
    )


def run_stages(config, *stages):
    """Runs stages one after the other, as a scheduler does, and returns the last one's result."""
    return [maskrecords_tfx.run_pipeline(config, stage=stage) for stage in stages][-1]


def pushed(root):
    return sorted(str(path.parent) for path in Path(root).glob("serving/*/saved_model.pb"))


def segment(model, pixels):
    """Returns a pushed model's class ids for one image, loaded as a server would load it."""
    import tensorflow as tf

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    loaded = tf.saved_model.load(str(model))
    outputs = loaded.signatures["serving_default"](images=tf.constant([file.getvalue()]))
    return outputs["class_map"].numpy()[0]


def assert_segments_any_size(model):
    for shape in ((45, 71), (130, 19)):
        assert segment(model, np.zeros((*shape, 3), np.uint8)).shape == shape
