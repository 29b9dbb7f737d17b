import json
import shutil
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parents[1] / "records/fixtures/format-1"


@pytest.fixture
def parts(built, tmp_path, monkeypatch):
    """A current folder with `new`, a copy of `built`, and `old`, which release 0.1 built.

    Both have the classes cell and dust. Returns a function that changes a part's manifest.
    """
    shutil.copytree(built.out, tmp_path / "new")
    shutil.copytree(FORMAT_1, tmp_path / "old")
    monkeypatch.chdir(tmp_path)

    def change(name, options=(), **fields):
        path = tmp_path / name / "manifest.json"
        manifest = json.loads(path.read_text()) | fields
        manifest["options"].update(options)
        path.write_text(json.dumps(manifest))

    return change
