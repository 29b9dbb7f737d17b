import itertools
import random

import pyarrow as pa
import pytest

from maskrecords.records import sorting


@pytest.mark.parametrize("count", [0, 1, 300, 3000])
@pytest.mark.parametrize("prefix", ["", "a/long/folder/" * 9], ids=["short", "long"])
def test_keys_are_sorted_as_python_sorts_them_in_any_number_of_rounds(monkeypatch, count, prefix):
    monkeypatch.setattr(sorting, "_MIN_BYTES", 1000)
    rng = random.Random(count)
    keys = [prefix + "".join(rng.choices("a0/é字😀", k=rng.randrange(6))) for _ in range(count)]
    edges = [0, *sorted(rng.choices(range(count + 1), k=5)), count]
    parts = (pa.chunked_array([keys[a:b]], pa.string()) for a, b in itertools.pairwise(edges))
    assert sorting.sorted_positions(parts).tolist() == sorted(range(count), key=keys.__getitem__)


def test_no_parts_have_no_positions():
    assert sorting.sorted_positions([]).tolist() == []
