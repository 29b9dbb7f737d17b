"""SRC and OUT on a real S3 server, SeaweedFS, on loopback and with made-up keys."""

import contextlib
import json
import os
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import numpy as np
import pytest

import maskrecords
from maskrecords import storage
from maskrecords.versions import locking
from tests.support.folders import records_by_key
from tests.support.processes import MASKRECORDS, free_ports, running, wait_until
from tests.support.sources import assert_samples_equal_truths

pytestmark = pytest.mark.slow

TOOLS = Path(__file__).parents[2] / ".venv-tools" / "bin"
PORT_FLAGS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    weed = shutil.which("weed", path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    if not weed:
        end = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        end(
            "No S3 server: put SeaweedFS's `weed` on PATH, or micromamba for `make test` to get it."
        )
    folder = tmp_path_factory.mktemp("s3")
    ports = dict(zip(PORT_FLAGS, free_ports(len(PORT_FLAGS)), strict=True))
    keys = {"accessKey": "made-up", "secretKey": "made-up-too"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *(weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=64", "-master.raftHashicorp"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (
        pytest.MonkeyPatch.context() as patch,
        running(*command, stderr=subprocess.DEVNULL, cwd=folder),
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "MASKRECORDS_CACHE": str(folder / "cache"),
        }.items():
            patch.setenv(name, value)
        once = botocore.config.Config(retries={"total_max_attempts": 1})
        client = boto3.Session().client("s3", config=once)

        def is_up():
            with contextlib.suppress(
                botocore.exceptions.BotoCoreError, client.exceptions.ClientError
            ):
                return client.create_bucket(Bucket="data")

        wait_until(is_up, "the S3 server")
        yield client


@pytest.fixture
def prefix():
    return f"{uuid.uuid4().hex} [é]"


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

    shard = maskrecords.open_dataset(out).shards("train")[0]
    s3.put_object(Bucket="data", Key=f"{prefix}/out/{shard.path}", Body=bytes(shard.size))
    Path(maskrecords.open_dataset(out).local_path(shard)).write_bytes(b"a damaged copy")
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


def test_a_listing_takes_a_request_a_page(s3, prefix, caplog):
    names = [f"{n // 100}/{n}.png" for n in range(1100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: s3.put_object(Bucket="data", Key=f"{prefix}/{name}"), names))
    with caplog.at_level("DEBUG", "botocore.endpoint"):
        files = storage.list_files(f"s3://data/{prefix}")
    assert [file.path for file in files] == sorted(names)
    assert sum(message.startswith("Sending http request") for message in caplog.messages) == 2


def test_a_live_lease_refuses_and_a_dead_one_is_taken_over(s3, prefix, monkeypatch):
    monkeypatch.setattr(locking, "_RENEW_SECONDS", 0.2)
    out = f"s3://data/{prefix}"
    refused = pytest.raises(maskrecords.MaskRecordsError, match="another build")
    with locking.locked(out), refused, locking.locked(out):
        pass

    monkeypatch.setattr(locking, "_RENEW_SECONDS", 60)
    monkeypatch.setattr(locking, "_EXPIRY_SECONDS", 0)
    with locking.locked(out) as confirm_stalled, locking.locked(out) as confirm:
        confirm()
        with pytest.raises(maskrecords.MaskRecordsError, match="another build"):
            confirm_stalled()


def test_wrong_keys_fail_at_once_and_name_the_path(s3, cli, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    outcome = cli("verify", "s3://data/records")
    assert outcome.status == 1
    assert "s3://data/records/manifest.json" in outcome.err
    assert "credentials" in outcome.err
