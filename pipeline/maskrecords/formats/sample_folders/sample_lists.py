"""Reads `samples.jsonl`, in which `export` stores what folders cannot show, such as crowds."""

import dataclasses
import itertools
import re

import pydantic

from maskrecords.errors import SampleError
from maskrecords.samples.sample import Instance
from maskrecords.sources import names, texts
from maskrecords.sources.entry import Annotation, Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Layout
from maskrecords.sources.listing import start_of
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.metadata.fields import other_fields
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cut, Cuts, open_text
from maskrecords.storage.local import File

_NAME = "samples.jsonl"
_START_BYTES = 1 << 20


class ListedMask(pydantic.BaseModel, extra="allow"):
    path: str
    is_crowd: bool = False
    is_region: bool = False
    has_mask: bool = True


class ListedSample(pydantic.BaseModel, extra="allow"):
    folder: str
    key: str | None = None
    split: str | None = pydantic.Field(None, pattern=r"^[\w-]+$")
    source_id: int | None = None
    label: str | None = None
    group: str | None = None
    is_labelled: bool = True
    masks: list[ListedMask] = []


@stored_as("MarkedMasks", "files label kind")
@dataclasses.dataclass(frozen=True, kw_only=True)
class MarkedMasks(MaskFiles):
    """Mask files of crowds, regions or boxes. `kind` is (is_crowd, is_region, has_mask)."""

    kind: tuple[bool, bool, bool]

    def draw(self, frame: Frame, labels: Labels) -> None:
        start = len(labels.instances)
        super().draw(frame, labels)
        drawn = labels.instances[start:]
        labels.instances[start:] = [Instance(i.label, i.runs, i.shape, *self.kind) for i in drawn]


def _is_sample_list(start: bytes) -> bool:
    return bool(re.search(rb'"folder"\s*:', start.replace(b"\0", b"")))


def cut_sample_list(file: File, claims: Claims) -> Cuts | None:
    def cuts() -> Cuts:
        with open_text(file.path) as stream:
            for number, line in texts.filled_lines(stream):
                folder = ListedSample.model_validate_json(line).folder
                yield Cut(claims.look_up(f"{folder}/")[0], (number, line))

    is_list = file.path == claims.base + _NAME and _is_sample_list(
        start_of(file.path, _START_BYTES)
    )
    return cuts() if is_list else None


def read_sample_list(layout: Layout) -> dict[str, ListedSample]:
    """Returns what the list at the top of a source says of each folder."""
    source = layout.source
    file = next((file for file in source.listing.others if file.path == _NAME), None)
    if not file or not _is_sample_list(source.peek(file, _START_BYTES)):
        return {}
    excerpt = source.excerpt(file)
    lines = (
        excerpt.records
        if excerpt
        else texts.lines_of(texts.decode(_NAME, source.reader.read(file)))
    )
    layout.used.add(_NAME)
    samples = {}
    for number, line in lines:
        try:
            sample = ListedSample.model_validate_json(line)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise SampleError(
                _NAME,
                f"expected a sample as `export` writes it on line {number}, found a fault "
                f"({' '.join(map(str, (*problem['loc'], problem['msg'])))}). Mend that line.",
            ) from None
        samples[sample.folder] = sample
        for mask in sample.masks:
            layout.unread_fields[f"the masks of {_NAME}"].update(mask.model_extra or ())
    return samples


def as_listed(entry: Entry, masks: list[MaskFiles], line: ListedSample) -> Entry:
    """Returns an entry with the list's fields. Masks that it does not name come last."""
    plain = (False, False, True)
    known = {
        names.below(line.folder, m.path): (place, (m.is_crowd, m.is_region, m.has_mask))
        for place, m in enumerate(line.masks)
    }
    files = sorted(
        (*known.get(file.path, (len(known), plain)), file, part.label)
        for part in masks
        for file in part.files
    )
    annotations: list[Annotation] = []
    for (kind, label), alike in itertools.groupby(files, lambda item: (item[1], item[3])):
        group = tuple(item[2] for item in alike)
        is_plain = kind == plain
        annotations.append(
            MaskFiles(group, label) if is_plain else MarkedMasks(group, label, kind=kind)
        )
    fields = line.model_dump(
        include=set(Entry._fields) & set(ListedSample.model_fields), exclude_none=True
    )
    metadata = other_fields(line.model_extra or {}, ()) or None
    return entry._replace(annotations=tuple(annotations), metadata=metadata, **fields)
