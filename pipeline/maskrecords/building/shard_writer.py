"""Writes one shard: the step in which all decoding happens, one sample at a time."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Iterator

from maskrecords import storage
from maskrecords.building.recipe import Encoded, Recipe, Reshaped
from maskrecords.building.sharding import SHARD_BYTES, position_in_shard
from maskrecords.building.workspace import Workspace
from maskrecords.errors import MaskRecordsError, SampleError
from maskrecords.layouts.entry import Entry, Rejection, UnreadableFileError
from maskrecords.records import framing, paths
from maskrecords.records.receipts import Placed, Receipt, Rejected, Written

# Sizes are planned from estimates; a shard that turns out far larger is cut.
_MAX_BYTES = 3 * SHARD_BYTES


def write_shard(
    workspace: Workspace, recipe: Recipe, split: str, items: Iterable[Reshaped | Rejection]
) -> list[str]:
    """Encodes samples into a shard, leaves its receipt and rejections, and returns its name."""
    rejections: list[Rejected] = []

    def encoded() -> Iterator[Encoded]:
        for item in sorted(items, key=lambda item: position_in_shard(item.key)):
            result = _encode(recipe, item)
            if isinstance(result, Rejected):
                rejections.append(result)
            else:
                yield result

    names = write_encoded(workspace, split, encoded())
    if rejections:
        workspace.add_rejections(rejections)
    return names


def _encode(recipe: Recipe, item: Reshaped | Rejection) -> Encoded | Rejected:
    if isinstance(item, Rejection):
        return Rejected(**item._asdict())
    try:
        return recipe.encode(*item)
    except SampleError as error:
        fingerprint = None
        if isinstance(item.item, Entry) and not isinstance(error, UnreadableFileError):
            fingerprint = recipe.failure_fingerprint(recipe.fingerprint(item.item, item.shapes))
        return Rejected(path=error.path, reason=error.reason, key=item.key, fingerprint=fingerprint)
    except Exception as error:
        raise MaskRecordsError(f"{item.key}: reading this sample raised {error!r}") from error


def write_encoded(workspace: Workspace, split: str, samples: Iterable[Encoded]) -> list[str]:
    """Writes samples to as many shards as their size asks for, and returns the shards' names."""
    remaining = iter(samples)
    return [
        _fill_shard(workspace, split, itertools.chain([first], remaining)) for first in remaining
    ]


def _fill_shard(workspace: Workspace, split: str, samples: Iterator[Encoded]) -> str:
    digest, size = hashlib.sha256(), 0
    contents: list[Written] = []
    with storage.draft(storage.join(workspace.root, paths.SHARDS)) as draft:
        with open(draft, "wb") as file:
            for written, records in samples:
                places = []
                for record, summary in records:
                    framed = framing.frame(record)
                    file.write(framed)
                    digest.update(framed)
                    places.append(Placed(size, len(framed), summary))
                    size += len(framed)
                contents.append(dataclasses.replace(written, records=tuple(places)))
                if size > _MAX_BYTES:
                    break
        receipt = Receipt(
            split=split, size=size, sha256=digest.hexdigest(), samples=tuple(contents)
        )
        return workspace.add_shard(draft, receipt)
