"""The receipt beside each shard: what it holds, where, and what that was made from."""

import dataclasses

import pydantic

from maskrecords.records.summaries import Summary
from maskrecords.samples.pictures import PixelKind


@dataclasses.dataclass(frozen=True, slots=True)
class Placed:
    """A record's place in its shard: the offset and length of its bytes, framing included."""

    offset: int
    length: int
    summary: Summary


@dataclasses.dataclass(frozen=True, slots=True)
class Written:
    """One sample of the source, and the record or tiles that it became.

    Attributes:
        key: The sample's key.
        fingerprint: A hash of its files, its annotations and the options that shape its records.
        kind: What its image would need in order to lose nothing.
        records: One, or one for each tile.
        group: What it shares with the samples that must stay in its split.
        is_labelled: The source had a mask, annotation or label for it.
        tallies: Counts for the closing summary, by their plural name.
        warnings: What was kept but needs a look.
    """

    key: str
    fingerprint: str
    kind: PixelKind
    records: tuple[Placed, ...]
    group: str | None = None
    is_labelled: bool = True
    tallies: dict[str, int] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()


class Rejected(pydantic.BaseModel, frozen=True):
    """An input that was not written.

    Attributes:
        path: The file or folder at fault.
        reason: What was expected, what was found and the fix.
        key: Its sample's key.
        fingerprint: Present where the same input is sure to fail again, so it is not read again.
    """

    path: str
    reason: str
    key: str
    fingerprint: str | None = None


class Receipt(pydantic.BaseModel, frozen=True):
    """What a shard holds.

    Attributes:
        split: The shard's split.
        size: Its bytes.
        sha256: Its checksum.
        samples: What it holds, in order.
    """

    split: str
    size: int
    sha256: str
    samples: tuple[Written, ...]
