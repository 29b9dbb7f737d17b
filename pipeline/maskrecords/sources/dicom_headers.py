"""Reads which series each DICOM file of a source belongs to."""

import collections
import contextlib
from collections.abc import Iterable, Mapping

from maskrecords.decoding import dicom
from maskrecords.decoding.rasters import reporting_damage
from maskrecords.errors import Rejection, SampleError
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.sources.source import Source, in_threads
from maskrecords.storage.local import File

_HEADER_BYTES = 1 << 16


def may_be_dicom(path: str) -> bool:
    """Takes the path of a picture. Scanners often give theirs no extension, or an odd one."""
    extension = names.extension_of(path)
    return extension in ("dcm", "dicom") or extension not in PICTURE_EXTENSIONS


def read_headers(source: Source, files: Iterable[File]) -> dict[File, dicom.Header]:
    """Leaves out the files that are of another format, or damaged."""

    def read(file: File) -> dicom.Header | None:
        header = None
        for size in (_HEADER_BYTES, source.options.max_file_bytes):
            if dicom.is_dicom(data := source.peek(file, size)):
                with contextlib.suppress(SampleError), reporting_damage(file.path):
                    header = dicom.read_header(data)
            if not dicom.is_dicom(data) or size >= file.size or (header and header.is_image):
                break
        return header

    wanted = list(files)
    found = zip(wanted, in_threads(read, wanted), strict=True)
    return {file: header for file, header in found if header}


def note_shared_patients(layout: Layout, headers: Mapping[File, dicom.Header]) -> None:
    """Anonymizers may give all files one patient, so that is no group unless the user says so."""
    series: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for file, header in headers.items():
        if header.is_slice and header.patient:
            series[header.patient].setdefault(header.series, file.path)
    shared = [path for found in series.values() if len(found) > 1 for path in found.values()]
    text = (
        f"Some DICOM series share a patient, such as those of {EXAMPLES}. To keep a patient in "
        "one split, give --group-by."
    )
    layout.notes.append(Remark(text, [] if layout.source.options.group_by else shared, shown=2))


def group_by_series(layout: Layout, found: Mapping[str, list[Entry | Rejection]]) -> None:
    """Keeps the slices of a series in one split, where each has labels of its own."""
    if layout.source.options.group_by:
        return
    keys = {
        image: key
        for key, parts in found.items()
        for part in parts
        if isinstance(part, Entry) and not part.group
        for image in part.images
        if isinstance(image, File) and may_be_dicom(image.path)
    }
    headers = read_headers(layout.source, keys) if keys else {}
    slices = {keys[file]: header.series for file, header in headers.items() if header.is_slice}
    for key, series in slices.items():
        if not any(isinstance(part, Entry) and part.group for part in found[key]):
            found[key].append(Entry(key, group=series))
    text = f"Kept {COUNT} in one split with the rest of their DICOM series, such as {EXAMPLES}."
    layout.notes.append(Remark(text, list(slices), "slice", shown=1))
