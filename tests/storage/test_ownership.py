import json
from pathlib import Path

import pytest

from maskrecords.errors import UsageError
from maskrecords.storage import ownership


def read_mark(path):
    return json.loads(Path(path).read_text())["mark"]


def test_a_free_path_has_no_proof_and_a_file_of_ours_has_one(tmp_path):
    path = tmp_path / "file"
    assert ownership.claim(str(path), read_mark) is None
    path.write_text('{"mark": "ours"}')
    assert ownership.claim(str(path), read_mark) == "ours"


@pytest.mark.parametrize(
    "put_in_the_way",
    [
        lambda path: path.write_text('{"mark": ""}'),
        lambda path: path.write_text("{}"),
        lambda path: path.write_text("notes"),
        lambda path: path.mkdir(),
        lambda path: path.symlink_to("nowhere"),
    ],
    ids=["false proof", "LookupError", "ValueError", "folder", "broken link"],
)
def test_anything_else_is_refused_with_its_path_and_a_fix(tmp_path, put_in_the_way):
    put_in_the_way(tmp_path / "taken")
    with pytest.raises(UsageError, match=r"taken: expected nothing there.*or pick another\.$"):
        ownership.claim(str(tmp_path / "taken"), read_mark, "pick another")


def test_a_folder_may_be_there_or_missing_but_may_not_be_a_file(tmp_path):
    ownership.check_folder(str(tmp_path), "the model")
    ownership.check_folder(str(tmp_path / "new"), "the model")
    (tmp_path / "new").touch()
    with pytest.raises(UsageError, match="expected a folder for the model, found a file"):
        ownership.check_folder(str(tmp_path / "new"), "the model")
