"""A build that finds the last one's listing does nothing, and any other change is noticed."""

import dataclasses
import json
import os

import pytest

import maskrecords
from maskrecords.building import driver
from maskrecords.records.manifest import read_manifest
from maskrecords.versions.committing import commit_version, next_version, restore_manifest
from tests.support.folders import file_contents


@pytest.fixture
def scans(monkeypatch):
    """Holds an item for each time that a source is surveyed."""
    calls, scanner = [], driver.Scanner
    monkeypatch.setattr(driver, "Scanner", lambda *given: calls.append(1) or scanner(*given))
    return calls


def test_the_listing_alone_gives_the_result_of_a_scan(own, scans, tmp_path):
    quick = maskrecords.build(own.src, own.out, workers=0)
    assert not scans
    scanned = maskrecords.build(own.src, own.out, workers=0, save_config=tmp_path / "a.yaml")
    assert scans
    assert dataclasses.asdict(quick) == dataclasses.asdict(scanned)


CHANGES = {
    "a new file": lambda own: (own.src / "notes.txt").write_text("Taken in May."),
    "the list of unused files": lambda own: (own.out / "unused.jsonl").unlink(),
    "the list of rejections": lambda own: (own.out / "rejected.jsonl").write_text("{}"),
    "the manifest": lambda own: (own.out / "manifest.json").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_leads_to_one_scan(own, scans, change):
    CHANGES[change](own)
    for _ in range(2):
        assert maskrecords.build(own.src, own.out, workers=0).version == 1
    assert len(scans) == 1
    assert maskrecords.verify(own.out).ok


def test_a_class_table_elsewhere_is_watched_and_a_data_set_inside_is_not(own, scans, tmp_path):
    out, table = own.out.rename(own.src / "out"), tmp_path / "names.txt"
    table.write_text("cell\ndust\n")
    for time, expected in ((1, 1), (1, 1), (2, 2)):
        os.utime(table, (time, time))
        maskrecords.build(own.src, out, workers=0, classes=table)
        assert len(scans) == expected


def test_a_version_stores_what_changed(own):
    root, manifest = str(own.out), read_manifest(str(own.out))
    names = [f"train-{number * 2654435761 % 2**32:016x}" for number in range(2000)]
    sizes = []
    for kept in (names, names[1:]):
        shards = tuple(manifest.shards[0].model_copy(update={"name": n}) for n in sorted(kept))
        update = {**next_version(manifest), "shards": shards, "rejections": manifest.rejections}
        commit_version(root, manifest := manifest.model_copy(update=update), b"")
        sizes.append(sum(map(len, file_contents(own.out / "versions").values())))
    assert sizes[1] - sizes[0] < sizes[0] / 20
    assert len(json.loads((own.out / "manifest.json").read_text())["shards"]) == 1999
    assert [shard.name for shard in read_manifest(root, 2).shards] == sorted(names)

    maskrecords.prune(own.out)
    (own.out / "manifest.json").unlink()
    assert restore_manifest(root) == manifest
    next(own.out.glob("versions/shards-*")).write_text("[]")
    (own.out / "manifest.json").unlink()
    with pytest.raises(maskrecords.DataError, match="list of shards"):
        restore_manifest(root)
