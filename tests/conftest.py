import copy
import dataclasses
import json
import logging
import os
import shutil
import signal
import tarfile
from pathlib import Path

import hypothesis
import pytest

import maskrecords
from maskrecords import console
from maskrecords.cli import group
from maskrecords.cli.running import run_command
from tests.support.sources import write_source

pytest_plugins = [
    "tests.support.faulty_dataset",
    "tests.support.planted_errors",
    "tests.support.trained_models",
]

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")

console.collect_garbage_seldom()
# A shell starts background jobs with SIGINT ignored, and the tests' commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_DEFAULT_REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

_forks = []
os.register_at_fork(before=lambda: _forks.append(1))


@pytest.fixture(autouse=True)
def _no_fork():
    """Tests leave threads of gRPC behind, and a child that inherits their locks may abort."""
    yield
    count = len(_forks)
    _forks.clear()
    assert not count, "Do not fork pytest, as a preexec_fn does too. Use processes.in_a_process."


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data sets, which is not part of the repository."""
    folder = Path(os.environ.get("MASKRECORDS_TEST_DATA", _DEFAULT_REAL_DATA))
    if not folder.is_dir():
        pytest.skip("No third-party data sets: set MASKRECORDS_TEST_DATA to their folder.")
    return folder


@pytest.fixture(scope="session")
def dsb(real_data, tmp_path_factory):
    """The 2018 Data Science Bowl's 664 sample folders."""
    folder = tmp_path_factory.mktemp("dsb")
    with tarfile.open(real_data / "dsb2018.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "stage1_train"


@dataclasses.dataclass
class Built:
    src: Path
    out: Path
    truths: dict


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """20 generated samples of four sizes and two classes, built as they are. Do not change it."""
    folder = tmp_path_factory.mktemp("built")
    truths = write_source(folder / "src", 20)
    maskrecords.build(folder / "src", folder / "out", workers=0)
    return Built(folder / "src", folder / "out", truths)


@pytest.fixture
def own(built, tmp_path):
    """A copy of `built` to change. Files keep their times, so its data set is up to date."""
    return dataclasses.replace(
        built,
        src=shutil.copytree(built.src, tmp_path / "src"),
        out=shutil.copytree(built.out, tmp_path / "out"),
        truths=copy.deepcopy(built.truths),
    )


@dataclasses.dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Runs `maskrecords` in this process, as its entry point does. A traceback fails the test."""

    def run(*arguments, command=group):
        logger = logging.getLogger("maskrecords")
        state = logger.handlers[:], logger.level, logger.propagate
        capfd.readouterr()
        try:
            with pytest.raises(SystemExit) as ended:
                run_command(command, [str(argument) for argument in arguments])
        finally:
            logger.handlers, level, logger.propagate = state
            logger.setLevel(level)
        return Outcome(ended.value.code, *capfd.readouterr())

    return run
