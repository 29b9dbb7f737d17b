import copy
import dataclasses
import shutil

import pytest


@pytest.fixture
def own(built, tmp_path):
    """A copy of `built` to change. Files keep their times, so its data set is up to date."""
    return dataclasses.replace(
        built,
        src=shutil.copytree(built.src, tmp_path / "src"),
        out=shutil.copytree(built.out, tmp_path / "out"),
        truths=copy.deepcopy(built.truths),
    )
