"""Writing a shard keeps the disk busy with the files that come next."""

from maskrecords import building, storage
from maskrecords.building import writing
from maskrecords.building.encoder import Resizable
from maskrecords.formats.detection import survey_source
from maskrecords.versions.workspace import Workspace
from tests.support.sources import write_source


def test_each_file_is_asked_for_once_before_it_is_read(tmp_path, monkeypatch):
    src = tmp_path / "src"
    write_source(src, 7)
    plan = building.plan_build(src, workers=0)
    entries = survey_source(src, plan.options).entries
    next(src.glob("s003/images/*")).unlink()
    asked, read = [], []

    def read_ahead(paths, real=storage.read_ahead):
        asked.extend(paths := list(paths))
        real(paths)

    def read_bytes(path, real=storage.read_bytes):
        read.append((path, path in asked))
        return real(path)

    monkeypatch.setattr(writing, "_SAMPLES_AHEAD", 2)
    monkeypatch.setattr(storage, "read_ahead", read_ahead)
    monkeypatch.setattr(storage, "read_bytes", read_bytes)
    items = [Resizable(entry, plan.options.shapes()) for entry in entries]
    workspace = Workspace(str(tmp_path / "out"), plan.run)
    (shard,), (rejection,) = writing.write_shard(workspace, plan.encoder, "train", items)

    assert (shard.records, rejection.key) == (6, "s003")
    assert len(asked) == len(set(asked)) == plan.files.used
    assert all(was_asked for path, was_asked in read if path.startswith(str(src)))
