"""Stores each region of a tiled image as a sample of its own, which can have its own split."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Iterator

from maskrecords.records.summaries import Summary
from maskrecords.samples.regions import RegionShapes
from maskrecords.text import listed
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.shards import EncodedSample
from maskrecords.versions.stored_shards import HeldSample, StoredShard

_LEAST_FILL = 0.75


def by_region(encoded: EncodedSample, shapes: RegionShapes) -> Iterator[EncodedSample]:
    """Shares an image's records out. Each region's fingerprint says how many regions there are."""
    regions: dict[str, list[tuple[bytes, Summary]]] = collections.defaultdict(list)
    for record, summary in encoded.records:
        regions[shapes.region_of(summary.key)].append((record, summary))
    whole = encoded.sample
    for region, records in regions.items():
        sample = dataclasses.replace(
            whole,
            key=whole.key + region,
            group=(whole.group or whole.key) + region,
            fingerprint=whole.fingerprint and f"{whole.fingerprint}{region}/{len(regions)}",
        )
        yield EncodedSample(sample, records)
        # What was counted and noticed in the image is told once.
        whole = dataclasses.replace(whole, tallies={}, warnings=())


def stored_regions(
    held: Iterable[HeldSample], current: Collection[str], fingerprints: Fingerprints
) -> dict[str, list[HeldSample]]:
    """Returns the copies of each region of an image, if all have one of the `current` fingerprints.

    In the copies, the fingerprint is that of the whole image.
    """
    regions, count = collections.defaultdict(list), 0
    for one in held:
        whole, _, mark = one.fingerprint.partition("@")
        if mark and fingerprints.of_stored(copy := one._replace(fingerprint=whole)) in current:
            regions[one.region].append(copy)
            count = int(mark.rpartition("/")[2])
    return regions if len(regions) == count else {}


def describe_thin_parts(shards: Iterable[StoredShard]) -> Iterator[str]:
    """Yields a note if the tiles of a split or fold hold far fewer pixels than the others do."""
    tiles, pixels = collections.Counter[str](), collections.Counter[str]()
    for shard in shards:
        table = shard.read(("fold", "num_pixels"))
        for fold, count in zip(
            *(table[name].to_pylist() for name in ("fold", "num_pixels")), strict=True
        ):
            for part in [shard.split] if fold is None else [shard.split, f"fold {fold}"]:
                tiles[part] += 1
                pixels[part] += count
    fills = {part: pixels[part] / tiles[part] for part in sorted(tiles)}
    if thin := [part for part, fill in fills.items() if fill < _LEAST_FILL * max(fills.values())]:
        yield (
            f"Padded tiles from an image's edge leave {listed(thin)} with fewer pixels than the "
            "number of tiles suggests. Choose a --split-regions whose rest at each edge is either "
            "nothing or at least a tile."
        )
