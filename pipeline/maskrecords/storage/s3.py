"""Three repairs to the client behind Beam's S3 file system."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, ClassVar

from apache_beam.io.aws.clients.s3 import boto3_client, messages
from apache_beam.utils import retry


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


def install() -> None:
    boto3_client.Client = _Client
