"""Any other scheme that one of Beam's file systems serves, such as `hdfs://` or `azfs://`.

These have no pages and no conditional writes, and an interrupted write may leave part of a file.
"""

import errno
import io
import re
import shutil
from typing import Any, BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystem
from apache_beam.options.pipeline_options import PipelineOptions

from maskrecords.errors import UsageError
from maskrecords.storage.local import File
from maskrecords.storage.stores.store import NoConditionsError, Page

_BLOCK_BYTES = 16 << 20


def _file(url: str, metadata: Any) -> File:
    return File(url, metadata.size_in_bytes, round(metadata.last_updated_in_seconds * 1e9))


class BeamStore:
    def __init__(self, url: str, beam_options: Any) -> None:
        scheme = url.partition("://")[0]
        kinds = [kind for kind in FileSystem.get_all_subclasses() if kind.scheme() == scheme]
        if not kinds:
            raise UsageError(f"{url}: expected a path, or an s3:// or gs:// URL.")
        self._system = kinds[0](pipeline_options=beam_options or PipelineOptions([]))

    def status_of(self, error: Exception) -> int | None:
        details = getattr(error, "exception_details", None)
        cause = next(iter(details.values())) if details else error
        if getattr(cause, "errno", None) == errno.ENOENT:
            return 404
        return getattr(cause, "code", None)

    def page(self, prefix: str, after: str | None, token: str | None, size: int) -> Page:
        found = self._system.match([re.sub(r"[\[*]", "?", prefix) + "**"])[0].metadata_list
        return Page([_file(one.path, one) for one in found if one.path.startswith(prefix)], None)

    def stat(self, url: str) -> tuple[File, str]:
        if not self._system.exists(url):
            raise FileNotFoundError(errno.ENOENT, "No such file", url)
        return _file(url, self._system.metadata(url)), ""

    def read(self, url: str, span: range | None = None) -> tuple[bytes, str]:
        with self._system.open(url, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            if span is None:
                return file.read(), ""
            file.seek(span.start)
            return file.read(len(span)), ""

    def write(self, url: str, data: bytes) -> None:
        self._create(url, io.BytesIO(data))

    def write_if(self, url: str, data: bytes, tag: str | None) -> str:
        raise NoConditionsError(url)

    def upload(self, local_path: str, url: str) -> None:
        with open(local_path, "rb") as source:
            self._create(url, source)

    def _create(self, url: str, source: BinaryIO) -> None:
        with self._system.create(url, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            shutil.copyfileobj(source, file, _BLOCK_BYTES)

    def delete(self, url: str) -> None:
        self._system.delete([url])
