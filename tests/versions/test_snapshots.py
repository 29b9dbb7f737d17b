import os
import shutil

import pytest

import maskrecords
from maskrecords.versions import snapshots
from tests.support.sources import assert_samples_equal_truths


@pytest.mark.parametrize("can_link", [True, False])
def test_the_artifact_is_a_data_set_that_outlives_the_store(built, tmp_path, monkeypatch, can_link):
    def across_disks(source, target):
        raise OSError(18, "Invalid cross-device link")

    store = shutil.copytree(built.out, tmp_path / "store")
    if not can_link:
        monkeypatch.setattr(os, "link", across_disks)
    snapshots.write_records(maskrecords.open_dataset(store), str(tmp_path / "artifact"))

    links = {path.stat().st_nlink for path in tmp_path.glob("artifact/Split-*/*")}
    assert links == {2 if can_link else 1}
    shutil.rmtree(store)
    assert_samples_equal_truths(maskrecords.read_samples(tmp_path / "artifact"), built.truths)
