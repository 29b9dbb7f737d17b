"""SRC and OUT on a real S3 server, SeaweedFS, on loopback and with made-up keys."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import maskrecords
from tests.support.folders import records_by_key
from tests.support.processes import MASKRECORDS
from tests.support.s3_server import wait_for_copies
from tests.support.sources import assert_samples_equal_truths
from tests.support.surveys import PHOTO, ids, write

pytestmark = pytest.mark.slow


def test_build_update_read_verify_repair_and_prune(s3, prefix, built):
    for path in built.src.rglob("*.png"):
        key = f"{prefix}/src/{path.relative_to(built.src)}"
        s3.put_object(Bucket="data", Key=key, Body=path.read_bytes())
    src, out = f"s3://data/{prefix}/src", f"s3://data/{prefix}/out/"
    subprocess.run([*MASKRECORDS, "build", src, out], check=True)
    assert records_by_key(out) == records_by_key(built.out)
    assert_samples_equal_truths(maskrecords.read_samples(out), built.truths)
    remote, local = (
        next(iter(maskrecords.input_fn(folder, "all", batch_size=20, size=16)))
        for folder in (out, built.out)
    )
    np.testing.assert_array_equal(remote["image"], local["image"])
    np.testing.assert_array_equal(remote["semantic"], local["semantic"])

    wait_for_copies()
    shard = maskrecords.open_dataset(out).shards("train")[0]
    Path(maskrecords.open_dataset(out).local_path(shard)).write_bytes(b"a damaged copy")
    s3.put_object(Bucket="data", Key=f"{prefix}/out/{shard.path}", Body=bytes(shard.size))
    with pytest.raises(maskrecords.DataError, match=shard.name):
        list(maskrecords.read_samples(out))
    assert [damage.path for damage in maskrecords.verify(out).damage] == [shard.path]

    gone = next(maskrecords.read_samples(out, "eval")).key
    for path in (built.src / gone).rglob("*.png"):
        s3.delete_object(Bucket="data", Key=f"{prefix}/src/{path.relative_to(built.src)}")
    result = maskrecords.build(src, out, workers=0)
    assert (result.version, result.removed, result.decoded) == (2, 1, shard.samples)
    assert maskrecords.prune(out).removed == [1]
    truths = {key: truth for key, truth in built.truths.items() if key != gone}
    assert_samples_equal_truths(maskrecords.read_samples(out), truths)


def test_a_folder_in_the_bucket_goes_before_a_local_namesake(
    s3, prefix, url, tmp_path, monkeypatch
):
    for path in write(tmp_path, {"src/images/a.png": PHOTO, "src/drawn/a.png": ids(1)}).rglob(
        "a.*"
    ):
        key = f"{prefix}/{path.relative_to(tmp_path)}"
        s3.put_object(Bucket="data", Key=key, Body=path.read_bytes())
    options = {"masks": "drawn", "mask_values": "classes"}
    monkeypatch.chdir(write(tmp_path / "own", {"drawn/a.png": ids(2), "build.json": options}))

    assert maskrecords.build(f"{url}/src", "out", config="build.json", workers=0).classes == ["1"]
    assert not maskrecords.build(f"{url}/src", "out", workers=0, **options).changed
    assert not maskrecords.update("out", workers=0).changed


def test_records_are_copied_to_their_folds(s3, prefix, built):
    out = f"s3://data/{prefix}/out"
    assert maskrecords.build(built.src, out, folds=4, stratify=True, workers=0).folds == [5] * 4
    assert_samples_equal_truths(maskrecords.read_samples(out), built.truths)
    stored = s3.list_objects_v2(Bucket="data", Prefix=f"{prefix}/out/shards/")["Contents"]
    assert len(stored) == 2 * len(maskrecords.open_dataset(out).shards())


def test_wrong_keys_fail_at_once_and_name_the_path(s3, cli, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    outcome = cli("verify", "s3://data/records")
    assert outcome.status == 1
    assert "s3://data/records/manifest.json" in outcome.err
    assert "credentials" in outcome.err


def test_a_merge_reads_and_writes_object_storage(s3, prefix, url, built):
    for path in filter(Path.is_file, built.out.rglob("*")):
        key = f"{prefix}/new/{path.relative_to(built.out)}"
        s3.put_object(Bucket="data", Key=key, Body=path.read_bytes())
    old = Path(__file__).parents[1] / "records/fixtures/format-1"
    assert maskrecords.merge([f"{url}/new", old], f"{url}/out", workers=0).copied == 26
    assert maskrecords.verify(f"{url}/out").ok
    assert not maskrecords.update(f"{url}/out", workers=0).changed
    samples = (one for one in maskrecords.read_samples(f"{url}/out") if one.key.startswith("new/"))
    assert_samples_equal_truths(samples, {f"new/{key}": one for key, one in built.truths.items()})
    wait_for_copies()


def test_a_table_of_metadata_in_object_storage(s3, prefix, url, built):
    rows = [f"{key},{age}" for age, key in enumerate(built.truths)]
    s3.put_object(Bucket="data", Key=f"{prefix}/ages.csv", Body="\n".join(["key,age", *rows]))
    maskrecords.build(built.src, f"{url}/out", metadata=f"{url}/ages.csv", workers=0)
    assert list(maskrecords.open_dataset(f"{url}/out").table()["age"]) == list(range(20))
