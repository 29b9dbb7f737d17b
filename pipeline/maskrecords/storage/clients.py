"""Keeps one client for each kind of object storage in each process."""

import importlib.util
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

from maskrecords.errors import UsageError
from maskrecords.extras import check_full_install
from maskrecords.storage.stores.store import Store

_EXTRAS = {"s3": ("boto3", "s3"), "gs": ("google.cloud.storage", "gcs")}
_VARIABLES = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_HOST")

_beam_args: tuple[str, ...] = ()
_clients: dict[str, tuple[object, Store]] = {}
_lock = threading.Lock()


def _forget_clients() -> None:
    """A forked process must not use its parent's connections."""
    global _lock
    _lock = threading.Lock()
    _clients.clear()


os.register_at_fork(after_in_child=_forget_clients)


def configure(beam_args: Sequence[str]) -> None:
    global _beam_args
    _beam_args = tuple(beam_args)


def store_for(url: str) -> Store:
    """Returns the client for a URL. It is made anew only if its settings have changed."""
    scheme = url.partition("://")[0]
    options = _beam_args or _options_of_running_pipeline()
    variables = {name: os.environ.get(name) for name in os.environ if name.startswith(_VARIABLES)}
    with _lock:
        if scheme not in _clients or _clients[scheme][0] != (options, variables):
            _clients[scheme] = (options, variables), _connect(scheme, url, _parsed(options))
        return _clients[scheme][1]


def _options_of_running_pipeline() -> Any:
    """In a user's own pipeline, its options are the ones that reach the workers."""
    if "apache_beam.io.filesystems" not in sys.modules:
        return None
    from maskrecords.internals.beam import file_system_options

    return file_system_options()


def _parsed(options: Any) -> Any:
    if not isinstance(options, tuple):
        return options
    from apache_beam.options.pipeline_options import PipelineOptions

    return PipelineOptions(list(options))


def _connect(scheme: str, url: str, beam_options: Any) -> Store:
    if scheme != "s3":
        check_full_install(f"{url}: {scheme}://")
    if scheme in _EXTRAS and not importlib.util.find_spec(_EXTRAS[scheme][0]):
        raise UsageError(
            f"{url}: {scheme}:// needs {_EXTRAS[scheme][0]}, which is not installed. "
            f"Install maskrecords with its `{_EXTRAS[scheme][1]}` extra."
        )
    if scheme == "s3":
        from maskrecords.storage.stores.s3 import S3Store

        return S3Store(beam_options)
    if scheme == "gs":
        from maskrecords.storage.stores.gcs import GcsStore

        return GcsStore(beam_options)
    from maskrecords.storage.stores.beam import BeamStore

    return BeamStore(url, beam_options)
