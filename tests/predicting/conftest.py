import functools
from typing import NamedTuple

import pytest

import maskrecords
from maskrecords.serving import exported
from tests.support import paints
from tests.support.networks import export_formula
from tests.support.surveys import write

_load_once = functools.cache(exported.load_saved_model)


class Paints(NamedTuple):
    src: object
    out: object
    truths: dict
    photos: object


@pytest.fixture(scope="session")
def painted(tmp_path_factory):
    """A COCO source, its data set, and its images alone. Do not change them."""
    folder = tmp_path_factory.mktemp("paints")
    truths = paints.write_coco(folder / "src")
    maskrecords.build(folder / "src", folder / "out", workers=0)
    write(folder / "photos", {f"{key}.png": image for key, (image, _) in truths.items()})
    return Paints(folder / "src", folder / "out", truths, folder / "photos")


@pytest.fixture(scope="session")
def painters(painted, tmp_path_factory):
    """Returns a task's model, which sees every pixel of an image as it is."""

    @functools.cache
    def export(task):
        folder, options = tmp_path_factory.mktemp(task), {"size": 32, "resize": "tile"}
        if task == "classify":
            options["changes"] = {"task": task, "classes": tuple(paints.CATEGORIES)}
        else:
            options["task"] = task
        return export_formula(painted.out, folder, getattr(paints, task), **options)

    return export


@pytest.fixture
def painter(painters, monkeypatch):
    """Gives the same, and loads each model only once, since that takes most of a test's time."""
    monkeypatch.setattr(exported, "load_saved_model", _load_once)
    return painters
