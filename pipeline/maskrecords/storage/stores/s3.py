"""Amazon S3 and the stores that speak its protocol, through boto3."""

import os
from typing import Any

import boto3
import botocore.config
import botocore.exceptions
from boto3.s3.transfer import TransferConfig

from maskrecords.storage.local import File
from maskrecords.storage.stores.store import Page, split_url, stamp_of

_PART_BYTES = 16 << 20
_CONNECTIONS = 64
_READ_ATTEMPTS = 3
# boto3 repeats a request that fails, but not one whose answer breaks off.
_BROKEN_ANSWERS = (
    botocore.exceptions.IncompleteReadError,
    botocore.exceptions.ReadTimeoutError,
    botocore.exceptions.ResponseStreamingError,
)


def _settings_from(beam_options: Any) -> dict[str, Any]:
    """Returns what Beam's `--s3_...` and `--aws_...` options say, as boto3's keywords."""
    if beam_options is None:
        return {}
    from apache_beam.io.aws.clients import client_options
    from apache_beam.options.pipeline_options import S3Options

    version = client_options.view_options(beam_options, S3Options).s3_api_version
    return {"api_version": version, **client_options.get_client_kwargs(beam_options, S3Options)}


def _object(url: str) -> dict[str, str]:
    bucket, key = split_url(url)
    return {"Bucket": bucket, "Key": key}


class S3Store:
    def __init__(self, beam_options: Any) -> None:
        config = botocore.config.Config(max_pool_connections=_CONNECTIONS)
        self._client = boto3.Session().client("s3", config=config, **_settings_from(beam_options))

    def status_of(self, error: Exception) -> int | None:
        if isinstance(error, botocore.exceptions.ClientError):
            return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return None

    def page(self, prefix: str, after: str | None, token: str | None, size: int) -> Page:
        bucket, key = split_url(prefix)
        start = {"StartAfter": split_url(after)[1]} if after else {}
        if token:
            start = {"ContinuationToken": token}
        answer = self._client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=size, **start)
        if answer.get("IsTruncated") and not answer.get("NextContinuationToken"):
            raise OSError("expected a token for the rest of the listing, found none")
        files = [
            File(f"s3://{bucket}/{item['Key']}", item["Size"], stamp_of(item["LastModified"]))
            for item in answer.get("Contents", ())
        ]
        return Page(files, answer.get("NextContinuationToken"))

    def stat(self, url: str) -> tuple[File, str]:
        answer = self._client.head_object(**_object(url))
        file = File(url, answer["ContentLength"], stamp_of(answer["LastModified"]))
        return file, answer.get("ETag", "")

    def read(self, url: str, span: range | None = None) -> tuple[bytes, str]:
        part = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        attempts = 0
        while True:
            answer = self._client.get_object(**_object(url), **part)
            try:
                data = answer["Body"].read()
                break
            except _BROKEN_ANSWERS:
                if (attempts := attempts + 1) == _READ_ATTEMPTS:
                    raise
        if not data and not answer.get("ETag", "").strip('"'):
            # SeaweedFS answers so for a folder. Asked for its facts, it says that there is none.
            self.stat(url)
        return data, answer.get("ETag", "")

    def write(self, url: str, data: bytes) -> None:
        self._client.put_object(**_object(url), Body=data)

    def write_if(self, url: str, data: bytes, tag: str | None) -> str:
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        return self._client.put_object(**_object(url), Body=data, **condition).get("ETag", "")

    def upload(self, local_path: str, url: str) -> None:
        """boto3 completes a multipart upload only after its last part, and aborts it otherwise."""
        if os.path.getsize(local_path) <= _PART_BYTES:
            with open(local_path, "rb") as file:
                self.write(url, file.read())
            return
        config = TransferConfig(
            multipart_threshold=_PART_BYTES,
            multipart_chunksize=_PART_BYTES,
            max_concurrency=4,
            preferred_transfer_client="classic",
        )
        self._client.upload_file(local_path, **_object(url), Config=config)

    def delete(self, url: str) -> None:
        self._client.delete_object(**_object(url))
