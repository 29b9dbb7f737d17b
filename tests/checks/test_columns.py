"""The checks work on columns. These tests compare that with plain Python on a row at a time."""

import hypothesis
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import strategies as st
from scipy import spatial

import maskrecords
from maskrecords.checks import mask_faults, near_copies, vectors
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.records.columns import SCHEMA
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.digests import digests
from maskrecords.records.index import Index
from maskrecords.reporting import counts

pytestmark = pytest.mark.slow

LISTS = st.lists(st.lists(st.sampled_from([1, 2, 11, 12]), max_size=3), min_size=1, max_size=12)


def serve(monkeypatch, parts):
    """Makes every data set's index read these pairs of a shard and its receipt's table."""
    shards = [
        shard.model_copy(update={"receipt": str(number), "samples": len(table)})
        for number, (shard, table) in enumerate(parts)
    ]

    def read(shard, columns):
        return parts[int(shard.receipt)][1].select(columns or SCHEMA.names)

    def index(self, split=None):
        return Index([shard for shard in shards if split in (None, shard.split)], read)

    monkeypatch.setattr(StoredDataset, "index", index)


@pytest.fixture
def records_with(built, monkeypatch):
    """Returns a function from the shards' rows, as changes to one real row, to their records."""
    dataset = maskrecords.open_dataset(built.out)
    shard, table = next(dataset.index().parts(*SCHEMA.names))
    plain = table.to_pylist()[0] | {"num_pixels": 100, "num_ignored": 0}

    def make(*shards):
        tables = [pa.Table.from_pylist([plain | row for row in rows], SCHEMA) for rows in shards]
        serve(monkeypatch, [(shard, table) for table in tables])
        return SortedRecords(dataset)

    return make


def test_the_report_is_the_same_with_a_shard_for_each_record(faulty, tmp_path, monkeypatch):
    maskrecords.report(faulty, tmp_path / "whole", gallery=6)
    parts = maskrecords.open_dataset(faulty).index().parts(*SCHEMA.names)
    singles = [(shard, table[n : n + 1]) for shard, table in parts for n in range(len(table))]
    serve(monkeypatch, singles[::-1])
    maskrecords.report(faulty, tmp_path / "apart", gallery=6)
    for name in ("index.html", "findings.json", "data/0.js"):
        assert (tmp_path / "apart" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_the_largest_mask_that_is_not_exempt_is_judged_over_all_tiles(records_with):
    def row(key, areas, **others):
        return {"key": key, "areas": areas, "classes": list("pqr"[: len(areas)]), **others}

    records = records_with(
        [row("empty", []), row("b", [100, 99, 99], crowds=[0]), row("box", [100], box_only=[0])],
        [row("one#0", [100]), row("one#1", [5], tile=1), row("region", [100], regions=[0])],
        [row("both#0", [1, 100]), row("both#1", [96], tile=1), row("a", [90], num_ignored=20)],
    )
    cases, unchecked = mask_faults.whole_image_masks(records, max_decoded=0)
    assert unchecked == 0
    assert [(*case.samples, case.detail) for case in cases] == [
        ("a", "instance 0 ('p') covers 100.0% of the image"),
        ("b", "instance 1 ('q') covers 99.0% of the image"),
        ("both#0", "instance 1 ('q') covers 98.0% of the image"),
    ]


def test_the_first_warnings_are_in_key_order_and_count_once_for_all_tiles(records_with):
    records = records_with(
        [{"key": "d", "warnings": ["4"]}, {"key": "c", "warnings": ["3"]}],
        [{"key": f"a#{tile}", "tile": tile, "warnings": ["1", "2"]} for tile in range(2)],
        [{"key": "b", "warnings": []}],
    )
    assert counts.first_warnings(records, 3) == (["1", "2", "3"], 4)


@hypothesis.given(LISTS)
def test_lists_are_summed_and_compared_as_in_python(lists):
    column = pa.chunked_array([lists[:2], lists[2:]], pa.list_(pa.int64()))
    assert vectors.Lists.of(column).reduce(np.add).tolist() == list(map(sum, lists))
    rows = list(zip(lists, lists[::-1], strict=True))
    table = pa.table([column, pa.array(lists[::-1], column.type)], ["one", "other"])
    assert vectors.first_equals(digests(table)).tolist() == list(map(rows.index, rows))


def test_equal_sketches_share_one_search_and_each_gets_its_pairs(monkeypatch):
    searched, query = [], spatial.KDTree.query

    def counting_query(tree, points, **options):
        searched.append(len(points))
        return query(tree, points, **options)

    monkeypatch.setattr(spatial.KDTree, "query", counting_query)
    kinds = np.arange(3000) % 3
    sketches = np.random.default_rng(0).integers(0, 256, (3, 8, 8), np.uint8)[kinds]
    pairs = np.concatenate(list(near_copies.candidate_pairs(sketches, np.zeros(3000, int))))
    assert searched == [3]
    assert set(pairs[:, :2].flat) == set(range(3000))
    np.testing.assert_array_equal(kinds[pairs[:, 0]], kinds[pairs[:, 1]])
