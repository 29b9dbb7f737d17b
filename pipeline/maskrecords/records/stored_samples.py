"""One sample of a receipt as an object: what it was made from, and where its records are."""

import dataclasses
from typing import Annotated, NamedTuple, Self

import pydantic

from maskrecords.decoding.pixel_types import PixelKind
from maskrecords.records.summaries import Summary

# Format 1 stores `lost_instances` among the tallies, under this key. It is never shown.
_LOST_KEY = "instances removed by resizing"


class Tags(NamedTuple):
    """The fields of a `StoredSample` that its records do not depend on.

    If only these change, the records are copied and not made again.
    """

    group: str | None
    is_unknown: bool
    fold: int | None
    metadata: str | None


@dataclasses.dataclass(frozen=True, slots=True)
class StoredRecord:
    """A record's place in its shard: the offset and length of its bytes, framing included."""

    offset: int
    length: int
    summary: Summary


@dataclasses.dataclass(frozen=True, slots=True)
class StoredSample:
    """One sample of the source, and the record or tiles that it became.

    Attributes:
        key: The sample's key.
        fingerprint: A hash of its files, its annotations and the options that shape its records.
        kind: What its source image holds.
        records: Its record, or one record for each tile and slice.
        group: What it shares with the samples that must stay in its split.
        has_labels: The source had a mask, annotation or label for it. Format 1 stores it under
            the name `is_labelled`.
        tallies: Counts for the build's summary. Each key says what is counted.
        warnings: Sentences about files that were kept but should be checked.
        is_unknown: It has no labels, and nothing says that it shows no object.
        filename: The path of its image in the source. Format 1 has that only in its records.
        fold: The number of its cross-validation fold, from 0.
        metadata: What else the source says of it, as `records.metadata.encode` writes it.
        image_metadata: The same of its image's file. Only decoding shows it, so it is no tag.
    """

    key: str
    fingerprint: str
    kind: PixelKind
    records: tuple[StoredRecord, ...]
    group: str | None = None
    has_labels: Annotated[bool, pydantic.Field(alias="is_labelled")] = True
    tallies: dict[str, int] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    is_unknown: bool = False
    filename: str | None = None
    fold: int | None = None
    metadata: str | None = None
    image_metadata: str | None = None

    @property
    def lost_instances(self) -> int:
        """How many of its instances were left with no pixel by resizing."""
        return self.tallies.get(_LOST_KEY, 0)

    @property
    def other_tallies(self) -> dict[str, int]:
        return {name: count for name, count in self.tallies.items() if name != _LOST_KEY}

    def with_lost_instances(self, count: int) -> Self:
        tallies = {**self.tallies, _LOST_KEY: count} if count else self.tallies
        return dataclasses.replace(self, tallies=tallies)
