"""A real S3 server, SeaweedFS, on loopback and with made-up keys. Benchmarks use it too."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path
from unittest import mock

import boto3
import botocore.config
import botocore.exceptions

from maskrecords.records.remote_records import COPIER_THREAD
from tests.support.processes import free_ports, running, wait_until

BUCKET = "data"
NO_SERVER = "No S3 server: put SeaweedFS's `weed` on PATH, or micromamba for `make` to get it."

_TOOLS = Path(__file__).parents[2] / ".venv-tools" / "bin"
_PORT_FLAGS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def find_weed():
    return shutil.which("weed", path=f"{_TOOLS}{os.pathsep}{os.environ['PATH']}")


@contextlib.contextmanager
def s3_server(folder):
    """Yields a boto3 client of a server with one bucket, and points the environment at it."""
    ports = dict(zip(_PORT_FLAGS, free_ports(len(_PORT_FLAGS)), strict=True))
    keys = {"accessKey": "made-up", "secretKey": "made-up-too"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *(find_weed(), "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=256", "-master.raftHashicorp", "-volume.max=32"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("AWS_")},
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "MASKRECORDS_CACHE": str(folder / "cache"),
    }
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        running(*command, stderr=subprocess.DEVNULL, cwd=folder),
    ):
        once = botocore.config.Config(retries={"total_max_attempts": 1})
        client = boto3.Session().client("s3", config=once)

        def is_up():
            with contextlib.suppress(
                botocore.exceptions.BotoCoreError, client.exceptions.ClientError
            ):
                return client.create_bucket(Bucket=BUCKET)

        wait_until(is_up, "the S3 server")
        # A new server holds up its second write for over 15 s, which is longer than a lease.
        for _ in range(3):
            client.put_object(Bucket=BUCKET, Key="warm-up", Body=b"warm-up")
        try:
            yield client
        finally:
            # Without this environment, a copy would look for Amazon's servers.
            wait_for_copies()


def wait_for_copies():
    for thread in threading.enumerate():
        if thread.name == COPIER_THREAD:
            thread.join()
