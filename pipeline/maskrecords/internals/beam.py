"""The private parts of Apache Beam: its option parsers, its local workers and its S3 client."""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from apache_beam.io.aws.clients.s3 import boto3_client, messages
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker import sdk_worker
from apache_beam.utils import retry


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    """Declares the flags of every class of pipeline options that has been imported."""
    for options in PipelineOptions.__subclasses__():
        add_flags = options._add_argparse_args
        # Some classes call a method that only Beam's own parser has.
        with contextlib.suppress(AttributeError):
            add_flags(parser)


def file_systems_have_options() -> bool:
    return FileSystems._pipeline_options is not None


def start_local_workers_with(start: Callable[[str, str], None]) -> None:
    """Makes `multi_processing` mode call `start(address, worker_id)` and not start a shell."""

    @worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)
    class Handler(worker_handlers.GrpcWorkerHandler):
        def __init__(self, command: bytes, *arguments: Any) -> None:
            super().__init__(*arguments)

        def host_from_worker(self) -> str:
            return "127.0.0.1"

        def start_worker(self) -> None:
            start(self.control_address, self.worker_id)

        def stop_worker(self) -> None:
            """The worker ends with its process group."""


def run_worker(address: str, worker_id: str) -> None:
    sdk_worker.SdkHarness(address, worker_id=worker_id).run()


@contextlib.contextmanager
def _failing_fast() -> Iterator[None]:
    """Beam retries a missing key or a dead endpoint for many minutes, on top of boto's retries."""
    try:
        yield
    except messages.S3ClientError as error:
        if error.code is None:
            raise retry.PermanentException(error.message) from error
        raise


class _Client(boto3_client.Client):
    _last: ClassVar[tuple[Any, dict[str, Any]]] = (None, {})

    def __init__(self, options: Any) -> None:
        """Shares one connection pool. Beam makes a new session for each file, at 0.1 s apiece."""
        environment = {name: text for name, text in os.environ.items() if name.startswith("AWS_")}
        settings = os.getpid(), options, environment
        if _Client._last[0] != settings:
            super().__init__(options)
            _Client._last = settings, dict(vars(self))
        self.__dict__.update(_Client._last[1])

    def get_object_metadata(self, request: Any) -> Any:
        with _failing_fast():
            return super().get_object_metadata(request)

    def list(self, request: Any) -> Any:
        with _failing_fast():
            return super().list(request)

    def complete_multipart_upload(self, request: Any) -> Any:
        """Gives an empty file the one part that S3 asks of every upload."""
        if not request.parts:
            target = request.bucket, request.object, request.upload_id
            part = self.upload_part(messages.UploadPartRequest(*target, 1, b""))
            request.parts = [{"ETag": part.etag, "PartNumber": part.part_number}]
        return super().complete_multipart_upload(request)


def repair_s3_client() -> None:
    """Replaces the client behind Beam's S3 file system, for the whole process."""
    boto3_client.Client = _Client
