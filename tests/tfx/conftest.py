"""These tests run in .venv-tfx: `make test-tfx`."""

import ipaddress
import os
import sys

import pytest

from maskrecords import console
from tests.support.sources import write_source

# Google's clients and TensorFlow look for a metadata server only on their way to gs://, which no
# test takes. This turns that off all the same, here and in the processes that the tests start.
os.environ.update(NO_GCE_CHECK="true", DO_NOT_TRACK="1")

with console.fast_imports():
    import maskrecords_tfx.local  # noqa: F401

_refused = []


def _refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    try:
        is_local = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_local = False
    if not is_local:
        _refused.append(host)
        raise OSError(f"The tests keep to loopback, but something asked for {host!r}.")


sys.addaudithook(_refuse_other_hosts)


@pytest.fixture(autouse=True)
def no_other_host_is_asked_for():
    """Libraries swallow a failed look-up, so refusing it is not enough."""
    yield
    asked, _refused[:] = list(_refused), []
    assert not asked


@pytest.fixture
def src(tmp_path):
    write_source(tmp_path / "src", 20)
    return tmp_path / "src"
