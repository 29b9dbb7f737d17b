import os
import uuid

import pytest

from maskrecords.records import remote_records
from maskrecords.storage import clients
from tests.support.s3_proxy import S3Proxy
from tests.support.s3_server import BUCKET, NO_SERVER, find_weed, s3_server, wait_for_copies


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not find_weed():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(NO_SERVER)
    with s3_server(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture(autouse=True)
def _no_beam_options(monkeypatch):
    monkeypatch.setattr(clients, "_beam_args", ())


@pytest.fixture
def prefix():
    return f"{uuid.uuid4().hex} [é]"


@pytest.fixture
def url(s3, prefix):
    """An empty folder on the S3 server."""
    return f"s3://{BUCKET}/{prefix}"


@pytest.fixture
def proxy(s3, monkeypatch):
    """Stands between maskrecords and the S3 server. The client `s3` goes round it."""
    with S3Proxy(s3.meta.endpoint_url) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
        wait_for_copies()


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("MASKRECORDS_CACHE", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    wait_for_copies()
    remote_records._copier.reset()
