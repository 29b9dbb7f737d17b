"""Google Cloud Storage, through Google's client."""

import os
from typing import Any

from apache_beam.io.gcp import gcsio
from apache_beam.options.pipeline_options import PipelineOptions
from google.api_core.exceptions import GoogleAPICallError

from maskrecords.storage.local import File
from maskrecords.storage.stores.store import Page, split_url, stamp_of


class GcsStore:
    """Beam makes the client, so that its options for projects and impersonation hold."""

    def __init__(self, beam_options: Any) -> None:
        if not isinstance(beam_options, PipelineOptions):
            beam_options = PipelineOptions([], **(beam_options or {}))
        is_emulated = bool(os.environ.get("STORAGE_EMULATOR_HOST"))
        self._client = gcsio.create_storage_client(beam_options, use_credentials=not is_emulated)

    def _blob(self, url: str) -> Any:
        bucket, key = split_url(url)
        return self._client.bucket(bucket).blob(key)

    def status_of(self, error: Exception) -> int | None:
        return error.code if isinstance(error, GoogleAPICallError) else None

    def page(self, prefix: str, after: str | None, token: str | None, size: int) -> Page:
        bucket, key = split_url(prefix)
        start = split_url(after)[1] if after else None
        blobs = self._client.list_blobs(
            bucket, prefix=key, start_offset=start, page_token=token, page_size=size
        )
        files = [
            File(f"gs://{bucket}/{blob.name}", blob.size, stamp_of(blob.updated))
            for blob in next(blobs.pages)
            if blob.name != start
        ]
        return Page(files, blobs.next_page_token)

    def stat(self, url: str) -> tuple[File, str]:
        blob = self._blob(url)
        blob.reload()
        return File(url, blob.size, stamp_of(blob.updated)), str(blob.generation or "")

    def read(self, url: str, span: range | None = None) -> tuple[bytes, str]:
        blob = self._blob(url)
        part = {"start": span.start, "end": span.stop - 1, "checksum": None} if span else {}
        return blob.download_as_bytes(raw_download=True, **part), str(blob.generation or "")

    def write(self, url: str, data: bytes) -> None:
        self._blob(url).upload_from_string(data, "application/octet-stream")

    def write_if(self, url: str, data: bytes, tag: str | None) -> str:
        blob = self._blob(url)
        blob.upload_from_string(data, "application/octet-stream", if_generation_match=int(tag or 0))
        return str(blob.generation or "")

    def upload(self, local_path: str, url: str) -> None:
        """The store is told the size beforehand, and makes the object with its last byte."""
        self._blob(url).upload_from_filename(local_path, "application/octet-stream")

    def delete(self, url: str) -> None:
        self._blob(url).delete()
