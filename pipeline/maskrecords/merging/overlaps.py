"""Finds, from the receipts alone, the images and groups that are in more than one part."""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.errors import UsageError
from maskrecords.merging.parts import Part
from maskrecords.records.arrow import as_numpy
from maskrecords.records.digests import DIGEST, IMAGE_COLUMNS, digests, image_digests
from maskrecords.text import counted

_IDENTITY = ("key", "checksum", "mask_checksum", "classes", "label")
_COLUMNS = tuple(dict.fromkeys((*_IDENTITY, *IMAGE_COLUMNS, "group", "fold", "is_unknown")))
# A place is a split with a fold, and a position counts through the rows of all pieces.
_ENTRY = np.dtype([("value", DIGEST), ("origin", "i4"), ("place", "i4"), ("position", "i8")])


class _Piece(NamedTuple):
    """The rows of one shard that have one origin, with the keys and groups that it gave them."""

    origin: str
    part: Part
    split: str
    rows: pa.Table


class _Shared(NamedTuple):
    """How many values are in several origins, and the positions of two rows that have one."""

    values: int
    example: tuple[int, int]


def find_overlaps(parts: Sequence[Part]) -> list[str]:
    """Returns warnings, or raises if two parts hold just the same samples."""
    origins: dict[str, int] = {}
    places: dict[tuple[str, int | None], int] = {}
    totals: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2, np.uint64))
    images, groups, position = [], [], 0
    for origin, part, split, rows in _pieces(parts):
        totals[origin] += digests(rows.select(_IDENTITY)).view("<u8").reshape(-1, 2).sum(axis=0)
        entries = np.empty(len(rows), _ENTRY)
        entries["origin"] = origins.setdefault(origin, len(origins))
        folds = rows["fold"].to_pylist()
        entries["place"] = [places.setdefault((split, fold), len(places)) for fold in folds]
        entries["position"] = position + np.arange(len(rows))
        position += len(rows)

        is_learned = ~as_numpy(rows["is_unknown"])
        entries["value"], is_blank = image_digests(rows, part.manifest.dtype)
        images.append(entries[is_learned & ~is_blank])
        has_group = is_learned & as_numpy(rows["group"].is_valid())
        groups.append(entries[has_group])
        groups[-1]["value"] = digests(rows.select(["group"]).filter(has_group))
    _check_each_once({origin: total.tobytes() for origin, total in totals.items()})
    return list(_warnings(parts, np.concatenate(images), np.concatenate(groups)))


def _pieces(parts: Sequence[Part]) -> Iterator[_Piece]:
    for part in parts:
        for stored in part.shards:
            table = stored.read(_COLUMNS)
            for origin, prefix in part.origins:
                rows = table.filter(pc.starts_with(table["key"], prefix))
                for name in ("key", "group"):
                    own = pc.utf8_replace_slice(rows[name], 0, len(prefix), "")
                    rows = rows.drop_columns(name).append_column(name, own)
                if len(rows):
                    yield _Piece(origin, part, stored.split, rows)


def _check_each_once(totals: dict[str, bytes]) -> None:
    first: dict[bytes, str] = {}
    for origin, total in totals.items():
        if (other := first.setdefault(total, origin)) != origin:
            raise UsageError(
                f"Expected each data set once, found the same keys, images and labels in {other} "
                f"and {origin}. Leave one out. If it lies within a merge, give that one's other "
                "parts in its place."
            )


def _warnings(parts: Sequence[Part], images: np.ndarray, groups: np.ndarray) -> Iterator[str]:
    apart, together = _shared(images)
    if apart:
        yield (
            f"Found {counted(apart.values, 'image')} in several parts and in different splits or "
            f"folds, such as {_named(parts, apart, 'key')}. A model would be scored on what it "
            "has learned. Build one of the parts again without them; `maskrecords check` lists "
            "the merge's copies."
        )
    if together:
        yield (
            f"Found {counted(together.values, 'image')} in several parts and in one split, such "
            f"as {_named(parts, together, 'key')}. Each copy stays a sample, with its own labels."
        )
    if apart := _shared(groups)[0]:
        yield (
            f"Found the name of {counted(apart.values, 'group')} in several parts and in different "
            f"splits or folds, such as {_named(parts, apart, 'group')}. If one name means the "
            "same patient or scene in both, give it the same split in both sources, or build "
            "them as one."
        )


def _shared(entries: np.ndarray) -> list[_Shared | None]:
    """Of the values that several origins have, counts those in several places and those in one."""
    if not len(entries):
        return [None, None]
    entries = entries[np.argsort(entries["value"], kind="stable")]
    is_first = np.append(True, entries["value"][1:] != entries["value"][:-1])
    starts = np.flatnonzero(is_first)

    def varies(field: str) -> np.ndarray:
        values = entries[field]
        return np.minimum.reduceat(values, starts) != np.maximum.reduceat(values, starts)

    def found(is_counted: np.ndarray) -> _Shared | None:
        if not is_counted.any():
            return None
        own = entries[entries["value"] == entries["value"][starts[is_counted.argmax()]]]
        # The example is of two origins, and of two places if it can be.
        is_other = own["origin"] != own["origin"][0]
        other = own[np.argmax(2 * is_other + (own["place"] != own["place"][0]))]
        is_other = own["origin"] != other["origin"]
        first = own[np.argmax(2 * is_other + (own["place"] != other["place"]))]
        return _Shared(int(is_counted.sum()), (int(first["position"]), int(other["position"])))

    is_shared, is_apart = varies("origin"), varies("place")
    return [found(is_shared & is_apart), found(is_shared & ~is_apart)]


def _named(parts: Sequence[Part], shared: _Shared, column: str) -> str:
    names, start = [], 0
    for origin, _, split, rows in _pieces(parts):
        for position in shared.example:
            if start <= position < start + len(rows):
                (row,) = rows.slice(position - start, 1).to_pylist()
                fold = "" if row["fold"] is None else f", fold {row['fold']}"
                names.append(f"{origin}/{row[column]} ({split}{fold})")
        if len(names) == len(shared.example):
            break
        start += len(rows)
    return " and ".join(names)
