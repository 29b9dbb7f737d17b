"""Files in object storage, through Beam's FileSystems."""

import contextlib
import dataclasses
import errno
import importlib.util
import re
import shutil
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from maskrecords.errors import UsageError
from maskrecords.internals.beam import file_systems_have_options, repair_s3_client
from maskrecords.storage.local import File

_EXTRAS = {"s3": ("boto3", "s3"), "gs": ("google.cloud.storage", "gcs")}
_BLOCK_BYTES = 16 << 20

repair_s3_client()
_configured: Sequence[str] | None = None


def configure(beam_args: Sequence[str]) -> None:
    global _configured
    if beam_args != _configured:
        FileSystems.set_options(PipelineOptions(list(beam_args)))
        _configured = beam_args


@contextlib.contextmanager
def _accessing(path: str) -> Iterator[None]:
    """Turns the errors of each store's own library into `OSError`s that name the path."""
    scheme = FileSystems.get_scheme(path)
    if scheme in _EXTRAS and not importlib.util.find_spec(_EXTRAS[scheme][0]):
        raise UsageError(
            f"{path}: {scheme}:// needs {_EXTRAS[scheme][0]}, which is not installed. "
            f"Install maskrecords with its `{_EXTRAS[scheme][1]}` extra."
        )
    try:
        FileSystems.get_filesystem(path)
    except ValueError:
        raise UsageError(f"{path}: expected a path, or an s3:// or gs:// URL.") from None
    if not file_systems_have_options():
        configure(())
    try:
        yield
    except Exception as error:
        details = getattr(error, "exception_details", None)
        cause = next(iter(details.values())) if details else error
        if getattr(cause, "errno", None) == errno.ENOENT or getattr(cause, "code", None) == 404:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path) from error
        raise OSError(
            f"{path}: {cause}. Check the credentials, the endpoint and the bucket's permissions."
        ) from error


@dataclasses.dataclass(frozen=True)
class _Whole:
    folder: str

    def files(self) -> Iterator[File]:
        return walk(self.folder)


def divide_listing(folder: str, count: int) -> list[_Whole]:
    return [_Whole(folder)]


def walk(folder: str) -> Iterator[File]:
    pattern = re.sub(r"[\[*]", "?", folder) + "/**"
    with _accessing(folder):
        found = FileSystems.match([pattern])[0].metadata_list
    for item in found:
        if item.path.startswith(f"{folder}/") and not item.path.endswith("/"):
            stamp = round(item.last_updated_in_seconds * 1e9)
            yield File(item.path[len(folder) + 1 :], item.size_in_bytes, stamp)


def stat(path: str) -> File | None:
    if path.count("/") < 3:
        return None
    with contextlib.suppress(FileNotFoundError), _accessing(path):
        item = FileSystems.get_filesystem(path).metadata(path)
        return File(path, item.size_in_bytes, round(item.last_updated_in_seconds * 1e9))
    return None


@contextlib.contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    with (
        _accessing(path),
        FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED) as file,
    ):
        yield file


def read_bytes(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


def commit(draft_path: str, path: str) -> None:
    """Uploads the draft. The object appears only once the upload is complete."""
    with (
        _accessing(path),
        open(draft_path, "rb") as draft,
        FileSystems.create(path, compression_type=CompressionTypes.UNCOMPRESSED) as file,
    ):
        shutil.copyfileobj(draft, file, _BLOCK_BYTES)


def delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError), _accessing(path):
        FileSystems.delete([path])
