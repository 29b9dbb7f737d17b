"""Merges what a scan found for one key into a whole sample, or says why there is none."""

import dataclasses
import re
from collections.abc import Iterable
from typing import NamedTuple

from maskrecords.errors import Rejection
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import serialize
from maskrecords.sources.options import Unlabelled
from maskrecords.text import listed


class Skipped(NamedTuple):
    """An image that is left out, and counted, because it has no labels yet."""

    key: str


@dataclasses.dataclass(frozen=True)
class Grouping:
    """The rules that turn the entries of one key into one sample.

    Attributes:
        unlabelled: What becomes of an image with neither annotation nor label.
        group_pattern: Finds a sample's group in its key.
    """

    unlabelled: Unlabelled = "empty"
    group_pattern: str | None = None

    def merge(self, key: str, found: Iterable[Entry | Rejection]) -> Entry | Rejection | Skipped:
        """Returns the same result for any order of `found`."""
        parts = list(found)
        merged = parts[0] if len(parts) == 1 else _merge_parts(key, parts)
        if isinstance(merged, Rejection):
            return merged
        if not merged.images:
            return Rejection(
                key,
                merged.origin or key,
                f"expected an image for {key!r}, found none. Add the image, or remove its labels.",
            )
        path = merged.images[0].path
        if len(merged.images) > 1:
            paths = sorted(image.path for image in merged.images)
            return Rejection(
                key,
                paths[0],
                f"expected one image for the key {key!r}, found {len(paths)}: "
                f"{listed(paths)}. Keep one, or rename the others.",
            )
        if self.group_pattern and (match := re.search(self.group_pattern, key)):
            merged = merged._replace(group="/".join(filter(None, match.groups())) or match.group())
        if merged.annotations or merged.label or self.unlabelled == "empty":
            return merged
        if self.unlabelled == "skip":
            return Skipped(key)
        return Rejection(
            key,
            path,
            "expected a mask or label for this image, found none. Add it, or give "
            "--unlabelled skip or --unlabelled empty.",
        )


def _merge_parts(key: str, parts: list[Entry | Rejection]) -> Entry | Rejection:
    if rejections := [part for part in parts if isinstance(part, Rejection)]:
        return min(rejections)
    entries = [part for part in parts if isinstance(part, Entry)]
    images = sorted({i for entry in entries for i in entry.images}, key=lambda i: i.path)
    origin = min((entry.origin for entry in entries if entry.origin), default="")
    agreed = {}
    for field in ("label", "split", "group"):
        values = sorted({value for entry in entries if (value := getattr(entry, field))})
        if len(values) > 1 and len(images) == 1:
            return Rejection(
                key,
                images[0].path,
                f"expected one {field} for this image, found {listed(map(repr, values))}"
                f"{f' in {origin}' if origin else ''}. Keep one.",
            )
        agreed[field] = values[0] if values else None
    # A sample that two splits list comes twice, with the same annotations.
    annotated = [entry.annotations for entry in entries if entry.annotations]
    if len(annotated) > 1:
        annotated = [same for _, same in sorted({serialize(a): a for a in annotated}.items())]
    return Entry(
        key,
        tuple(images),
        tuple(annotation for annotations in annotated for annotation in annotations),
        source_id=min((e.source_id for e in entries if e.source_id is not None), default=None),
        origin=origin,
        **agreed,
    )
