"""A data set, and two files of predictions whose errors are known."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_masks

import maskrecords
from tests.support.scenes import HTML_CLASS, box, scene
from tests.support.sources import Truth, write_sample

FOUND, MISSED, CONFUSED, EXTRA, DOUBTED = (box(10 + 35 * n, 20, 30, 40 + n) for n in range(5))
LABELS = [(HTML_CLASS, CONFUSED), ("cell", FOUND), ("cell", MISSED)]
RIGHT = [(name, mask, 0.9) for name, mask in LABELS]
WRONG = [
    ("cell", FOUND, 0.9),
    ("cell", CONFUSED, 0.8),
    ("cell", EXTRA, 0.7),
    ("cell", DOUBTED, 0.1),
]


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """`a.json` errs in each way on `s2` and finds nothing in `s1`. `b.json` errs only on `s0`."""
    folder = tmp_path_factory.mktemp("planted")
    for number in range(4):
        write_sample(folder / "src", f"s{number}", Truth(scene(number).image, LABELS))
    maskrecords.build(folder / "src", folder / "out", splits="eval=1", workers=0)
    ids = maskrecords.open_dataset(folder / "out").manifest.class_names
    keys = maskrecords.open_dataset(folder / "out").table()["key"]
    for name, answers in {"a": [RIGHT, [], WRONG, RIGHT], "b": [WRONG, *[RIGHT] * 3]}.items():
        results = [
            {"image_id": key, "category_id": ids.index(label), "score": score}
            | {"segmentation": encoded(mask)}
            for key, objects in zip(keys, answers, strict=True)
            for label, mask, score in objects
        ]
        (folder / f"{name}.json").write_text(json.dumps(results))
    return folder


def encoded(mask):
    rle = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    return rle | {"counts": rle["counts"].decode()}
