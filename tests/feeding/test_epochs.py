import collections
import random

import natsort

import maskrecords
from maskrecords.planning.totals import add_up
from maskrecords.planning.windows import natural_bytes
from tests.support.plans import plan_of


def test_totals_equal_counts_of_the_samples(mixed):
    totals = add_up(maskrecords.open_dataset(mixed.out).index())
    samples = mixed.samples.values()
    kinds = [[kind for _, kind, _ in sample.objects] for sample in samples]
    assert totals.shapes == collections.Counter(sample.content.shape for sample in samples)
    assert totals.instances == collections.Counter(map(len, kinds))
    assert totals.objects == collections.Counter(each.count("object") for each in kinds)
    assert totals.classes == {name for sample in samples for name, _, _ in sample.objects}
    assert totals.labels == {sample.label for sample in samples}


def test_natural_bytes_sort_as_natsort_does():
    rng = random.Random(0)
    pieces = [
        "",
        "a",
        "ab",
        "B",
        "é",
        "字",
        "/",
        ".",
        "-",
        "0",
        "01",
        "1",
        "2",
        "10",
        "²",
        "9" * 30,
    ]
    keys = sorted({"".join(rng.choices(pieces, k=4)) for _ in range(2000)})
    found = sorted(keys, key=lambda key: natural_bytes(key) + key.encode())
    assert found == natsort.natsorted(keys)


def test_each_place_of_a_tile_has_its_own_windows(clips):
    plan = plan_of(clips.out, window=3, shift=4, size=(20, 12), resize="tile")
    keys, items = maskrecords.open_dataset(clips.out).index().table("key")["key"], plan.items
    names = [
        items.geometries[number].tile_key(keys[position].as_py())
        for position, number in zip(items.positions.tolist(), items.geometry_numbers, strict=True)
    ]
    assert [names[start : start + 3] for start in plan.starts.tolist()] == [
        [f"{clip}_frame{start + n}@0_{left}" for n in range(3)]
        for clip, starts in (("a", (0, 4, 8)), ("b", (0, 4)))
        for left in (0, 8)
        for start in starts
    ]
