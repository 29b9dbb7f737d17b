"""Takes a sample's metadata from a format's records, and joins what several of them say."""

import collections
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from maskrecords.errors import Rejection
from maskrecords.samples.metadata import cleaned
from maskrecords.sources.entry import Entry
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark

NESTED = "metadata"
"""The field of a JSON record in which `export`, like many tools, writes the others."""


def other_fields(record: Mapping[str, Any], read: Collection[str]) -> dict[str, Any]:
    """Returns the fields of a JSON record that have no other use."""
    fields = {name: value for name, value in record.items() if name not in read}
    inner = fields.get(NESTED)
    if isinstance(inner, dict) and (fields.keys() - {NESTED}).isdisjoint(inner):
        del fields[NESTED]
        fields |= inner
    return cleaned(fields) if fields else fields


def gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Returns each name's value, or the list of its values if it is given several."""
    values: dict[str, list[Any]] = collections.defaultdict(list)
    for name, value in pairs:
        if value not in values[name]:
            values[name].append(value)
    return {name: found if found[1:] else found[0] for name, found in values.items()}


def joined(records: Iterable[Mapping[str, Any] | None]) -> tuple[dict[str, Any], set[str]]:
    """Returns the fields that some records agree on, and the names of the others.

    A record that lacks a field agrees with any value.
    """
    fields: dict[str, Any] = {}
    disputed = set()
    for record in filter(None, records):
        for name, value in cleaned(record).items():
            if fields.setdefault(name, value) != value:
                disputed.add(name)
    return {name: value for name, value in fields.items() if name not in disputed}, disputed


def describe_disputes(
    found: Mapping[str, Sequence[Entry | Rejection]], entries: Iterable[Entry]
) -> list[Remark]:
    """Names the samples that lack a field because the source gives them several values for it."""
    keys = collections.defaultdict(list)
    for entry in entries:
        if entry.metadata is not None and len(parts := found[entry.key]) > 1:
            for name in joined(part.metadata for part in parts if isinstance(part, Entry))[1]:
                keys[name].append(entry.key)
    return [
        Remark(
            f"The metadata {name!r} is left out of {COUNT} whose rows disagree on it: {EXAMPLES}. "
            "If it is about the whole image, give it one value.",
            keys[name],
            "sample",
        )
        for name in sorted(keys)
    ]
