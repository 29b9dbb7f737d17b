"""Merges what a scan found for one key into a whole sample, or says why there is none."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from maskrecords.errors import Rejection
from maskrecords.samples.slices import volume_of
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import serialize
from maskrecords.sources.metadata.fields import joined
from maskrecords.sources.options import Unlabelled
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.text import listed


class Skipped(NamedTuple):
    """An image that is left out, and counted, because it has no labels yet."""

    key: str


@dataclasses.dataclass(frozen=True)
class Grouping:
    """The rules that turn the entries of one key into one sample."""

    unlabelled: Unlabelled = "empty"
    group_pattern: str | None = None  # It finds a sample's group in its key.

    def merge(self, key: str, found: Iterable[Entry | Rejection]) -> Entry | Rejection | Skipped:
        """Returns the same result for any order of `found`."""
        parts = list(found)
        merged = parts[0] if len(parts) == 1 else _merge_parts(key, parts)
        if isinstance(merged, Rejection):
            return merged
        if not merged.images:
            fix = "Add the image, give --images if it lies elsewhere, or remove its labels."
            reason = f"expected an image for {key!r}, found none. {fix}"
            return Rejection(key, merged.origin or key, reason)
        paths = sorted(image.path for image in merged.images)
        if len(paths) > 1:
            reason = f"expected one image for the key {key!r}, found {len(paths)}: {listed(paths)}."
            fix = "Keep one, rename the others, or choose with --images."
            return Rejection(key, paths[0], f"{reason} {fix}")
        if self.group_pattern and (match := re.search(self.group_pattern, key)):
            merged = merged._replace(group="/".join(filter(None, match.groups())) or match.group())
        if not merged.group and (volume := volume_of(key)):
            merged = merged._replace(group=volume)
        if merged.has_labels or self.unlabelled == "empty":
            return merged._replace(is_labelled=True)
        if self.unlabelled == "keep":
            return merged._replace(is_labelled=bool(merged.is_labelled))
        if self.unlabelled == "skip":
            return Skipped(key)
        fix = "Add it, or give --unlabelled skip, or --unlabelled empty if it shows no object."
        reason = f"expected a mask or label for this image, found none. {fix}"
        return Rejection(key, paths[0], reason)


def describe_empty_groups(
    grouping: Grouping, found: Mapping[str, Sequence[Entry | Rejection]], entries: Iterable[Entry]
) -> Remark:
    """Names the samples for which the column or the match of `--group-by` is empty."""
    if pattern := grouping.group_pattern:
        keys = [one.key for one in entries if not one.group and re.search(pattern, one.key)]
        fix = "Give an expression that matches some text in each key."
    else:
        parts = ((one.key, found[one.key]) for one in entries)
        keys = [k for k, own in parts if not any(isinstance(p, Entry) and p.group for p in own)]
        fix = "Fill in its column on each row. A spreadsheet saves merged cells on the first only."
    text = (
        f"--group-by gives no group to {COUNT}, so related samples may land in different splits: "
        f"{EXAMPLES}. {fix}"
    )
    return Remark(text, keys, "sample")


def _merge_parts(key: str, parts: list[Entry | Rejection]) -> Entry | Rejection:
    if rejections := [part for part in parts if isinstance(part, Rejection)]:
        return min(rejections)
    entries = [part for part in parts if isinstance(part, Entry)]
    images = sorted({i for entry in entries for i in entry.images}, key=lambda i: i.path)
    origin = min((entry.origin for entry in entries if entry.origin), default="")
    agreed = {}
    for field in ("label", "split", "fold", "group"):
        values = sorted({getattr(entry, field) for entry in entries} - {None, ""})
        if len(values) > 1 and len(images) == 1:
            found = listed(map(repr, values)) + (f" in {origin}" if origin else "")
            reason = f"expected one {field} for this image, found {found}. Keep one."
            return Rejection(key, images[0].path, reason)
        agreed[field] = values[0] if values else None
    # A sample that two splits list comes twice, with the same annotations.
    annotated = [entry.annotations for entry in entries if entry.annotations]
    if len(annotated) > 1:
        annotated = [same for _, same in sorted({serialize(a): a for a in annotated}.items())]
    described = [entry.metadata for entry in entries if entry.metadata]
    return Entry(
        key,
        tuple(images),
        tuple(annotation for annotations in annotated for annotation in annotations),
        source_id=min((e.source_id for e in entries if e.source_id is not None), default=None),
        origin=origin,
        is_labelled=any(entry.is_labelled for entry in entries),
        metadata=joined(described)[0] if described else None,
        **agreed,
    )
