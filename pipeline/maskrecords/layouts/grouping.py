"""Merges what a scan found for one key into a whole sample, or says why there is none."""

import dataclasses
import re
from collections.abc import Iterable
from typing import NamedTuple

from maskrecords.layouts.entry import Entry, Rejection
from maskrecords.layouts.options import Unlabelled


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
        if rejections := [part for part in parts if isinstance(part, Rejection)]:
            return min(rejections)
        entries = [part for part in parts if isinstance(part, Entry)]
        images = sorted({i for entry in entries for i in entry.images}, key=lambda i: i.path)
        if not images:
            origin = min(entry.origin or key for entry in entries)
            return Rejection(
                key, origin, "expected an image, found none. Add the image, or remove its labels."
            )
        path = images[0].path
        if len(images) > 1:
            return Rejection(
                key,
                path,
                f"expected one image for the key {key!r}, found {len(images)}: "
                f"{', '.join(image.path for image in images[:5])}. Keep one, or rename the others.",
            )
        annotated = [entry for entry in entries if entry.annotations]
        if len(annotated) > 1:
            annotated.sort(key=repr)
        merged = Entry(
            key,
            tuple(images),
            tuple(annotation for entry in annotated for annotation in entry.annotations),
            label=min((e.label for e in entries if e.label), default=None),
            split=min((e.split for e in entries if e.split), default=None),
            group=min((e.group for e in entries if e.group), default=None),
            source_id=min((e.source_id for e in entries if e.source_id is not None), default=None),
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
