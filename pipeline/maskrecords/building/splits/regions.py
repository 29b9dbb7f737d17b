"""Stores each region of a tiled image as a sample of its own, which can have its own split."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Iterator

from maskrecords.records.summaries import Summary
from maskrecords.samples.regions import RegionShapes
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.shards import EncodedSample
from maskrecords.versions.stored_shards import HeldSample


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
