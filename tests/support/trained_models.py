import functools

import pytest

import maskrecords
from tests.support.lessons import write_lesson

_EPOCHS = {"segment": 10, "instances": 30, "detect": 20, "classify": 10}


@pytest.fixture(scope="session")
def lesson(tmp_path_factory):
    """Returns the data set of touching squares, with masks or with one label an image."""

    @functools.cache
    def build(as_folders, shuffled):
        folder = tmp_path_factory.mktemp("lesson")
        src = write_lesson(folder / "src", as_folders=as_folders, shuffled=shuffled)
        maskrecords.build(src, folder / "out", workers=0)
        return folder / "out"

    return lambda task="segment", shuffled=False: build(task == "classify", shuffled)


@pytest.fixture(scope="session")
def taught(lesson, tmp_path_factory):
    """Returns the folder and the result of a task's narrow reference model. Do not change it."""

    @functools.cache
    def train(task, shuffled):
        folder = tmp_path_factory.mktemp(task) / "model"
        options = {"task": task, "width": 8, "epochs": _EPOCHS[task], "learning_rate": 0.02}
        return folder, maskrecords.train(lesson(task, shuffled), folder, **options)

    return lambda task, shuffled=False: train(task, shuffled)
