import collections

import pytest

from maskrecords.building.sharding import Sharding
from maskrecords.building.splits.options import parse_shares
from maskrecords.building.splits.rule import SplitRule
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.layouts import Entry, File
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.versions.shards import position_in_shard

ENTRIES = [Entry(f"class{n // 1000}/{n}", (File("x.png", 1000, 0),)) for n in range(10_000)]


def test_shares_are_met_whatever_their_order():
    texts = ("train=0.7,eval=0.2,test=0.1", "test=0.1, eval=0.2, train=0.7")
    first, second = (list(map(SplitRule(parse_shares(text)).split_of, ENTRIES)) for text in texts)
    assert first == second
    shares = {name: count / len(first) for name, count in collections.Counter(first).items()}
    assert shares == pytest.approx({"train": 0.7, "eval": 0.2, "test": 0.1}, abs=0.015)


def test_a_key_s_split_never_changes():
    """Computed with `printf split:KEY | sha256sum`: eval where the hash starts above 0.8."""
    assert {key for key in "abcdefghij" if SplitRule().split_of(Entry(key)) == "eval"} == set("g")


def test_a_group_stays_together_and_given_shares_override_the_source():
    grouped = [entry._replace(group="patient") for entry in ENTRIES[:50]]
    assert len(set(map(SplitRule().split_of, grouped))) == 1
    assert SplitRule().split_of(Entry("a", split="test")) == "test"
    assert SplitRule({"train": 1.0}).split_of(Entry("a", split="test")) == "train"


def test_shards_are_about_100_mb_and_every_stretch_of_one_mixes_the_classes():
    rule = SplitRule()
    sharding = Sharding.for_counts(
        collections.Counter(map(rule.split_of, ENTRIES)),
        0,
        ShapeOptions(size=256),
        PixelFormat(3, "uint8"),
    )
    shards = collections.defaultdict(list)
    for entry in ENTRIES:
        shards[sharding.shard_of(entry.key, rule.split_of(entry))].append(entry.key)
    for keys in shards.values():
        assert 70e6 < len(keys) * 256 * 256 * 3 < 130e6
        assert len({key[:6] for key in sorted(keys, key=position_in_shard)[:100]}) == 10
