"""These tests run in .venv-torch, on the light install: `make test-frameworks`."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.sources import write_source

ROOT = Path(__file__).parents[2]

# Albumentations would otherwise ask PyPI for its latest version whenever it is imported.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["*"]


def pytest_configure(config):
    """This environment has the newest NumPy and pandas, so it hears first of what they change."""
    config.addinivalue_line("filterwarnings", "error::FutureWarning:maskrecords")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("frameworks")


@pytest.fixture(scope="session")
def truths(folder):
    return write_source(folder / "src", 20)


@pytest.fixture(scope="session")
def records(folder, truths):
    """The full install builds them, in four sizes and with two classes."""
    python = os.environ.get("FULL_PYTHON", ROOT / ".venv" / "bin" / "python")
    command = "-m", "maskrecords", "build", folder / "src", folder / "records", "--workers", "0"
    subprocess.run([python, *command], check=True)
    return folder / "records"
