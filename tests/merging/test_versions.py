"""A merged data set over time, and in the hands of the other commands."""

import shutil
from pathlib import Path

import pytest
from pycocotools.coco import COCO

import maskrecords
from tests.support.folders import file_contents, records_by_key, shard_names
from tests.support.sources import assert_samples_equal_truths, write_source

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("parts")]


def known_classes(out):
    return {one.prefix: one.classes for one in maskrecords.open_dataset(out).manifest.parts}


def test_updating_copies_only_what_changed_and_repairs(cli, built):
    first = maskrecords.merge({"a": "new", "b": "old"}, "out", map="b:dust=hair", workers=0)
    assert (first.version, first.copied) == (1, 26)
    before = file_contents(Path("out"))
    again = maskrecords.merge(["new", "old"], "out", workers=0)
    assert (again.changed, again.copied, file_contents(Path("out"))) == (False, 0, before)

    truths = built.truths | write_source(shutil.copytree(built.src, "src"), 3, seed=5, prefix="t")
    maskrecords.build("src", "new", workers=0)
    result = cli("update", "out", "--workers", 0, "--json").json
    assert (result["version"], result["copied"], result["changes"]["added"]) == (2, 3, 3)
    ours = [sample for sample in maskrecords.read_samples("out") if sample.key.startswith("a/")]
    assert_samples_equal_truths(ours, {f"a/{key}": truth for key, truth in truths.items()})

    shard, records = maskrecords.open_dataset("out").shards()[0], records_by_key("out")
    Path("out", shard.path).write_bytes(bytes(shard.size))
    assert not maskrecords.verify("out").ok
    repaired = maskrecords.update("out", workers=0)
    assert (repaired.changed, repaired.copied) == (False, shard.samples)
    assert maskrecords.verify("out").ok

    for folder in ("new", "out"):
        assert maskrecords.prune(folder, merge=True).merged_shards
        regrouped = maskrecords.update("out", workers=0)
        assert (regrouped.changed, regrouped.copied, records_by_key("out")) == (False, 0, records)

    names = shard_names("out")
    assert maskrecords.update("out", absent="b:dust", workers=0).changed
    assert known_classes("out") == {"a/": ("cell", "dust"), "b/": ("cell", "dust", "hair")}
    assert shard_names("out") == names

    before = file_contents(Path("out"))
    for arguments, problem in {
        "build src out --reset": "found a merge",
        "update out --size 64": "expected no --size",
        "merge old out": "23 of the last version's 29 samples would be gone",
        "merge out new out": "found it among them",
    }.items():
        assert problem in cli(*arguments.split()).err
    shutil.rmtree("old")
    assert "expected the part 'b'" in cli("update", "out").err
    assert file_contents(Path("out")) == before


def test_a_merge_that_fails_publishes_nothing_and_the_next_reuses_its_work():
    damaged = Path("old", maskrecords.open_dataset("old").shards()[-1].path)
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[::-1])
    with pytest.raises(maskrecords.DataError, match=damaged.name):
        maskrecords.merge(["new", "old"], "out", workers=0)
    assert not Path("out/manifest.json").exists()
    damaged.write_bytes(whole)
    assert maskrecords.merge(["new", "old"], "out", workers=0).copied == 5
    assert maskrecords.verify("out").ok


def test_a_merge_of_a_merge_serves_the_other_commands():
    write_source("src", 5, seed=3, classes=("hair",))
    maskrecords.build("src", "third", workers=0)
    maskrecords.merge(["new", "old"], "both", map={"old:dust": "speck"}, workers=0)
    with pytest.raises(maskrecords.UsageError, match="in both/new and new"):
        maskrecords.merge(["both", "new"], "out")
    maskrecords.merge(["both", "third"], "out", absent=["both:hair"], workers=0)
    assert known_classes("out") == {
        "both/new/": ("cell", "dust", "hair"),
        "both/old/": ("cell", "hair", "speck"),
        "third/": ("hair",),
    }

    samples = {sample.key: sample for sample in maskrecords.read_samples("out")}
    dataset = maskrecords.open_dataset("out")
    for row in dataset.rows():
        sample = samples[row.summary.key]
        assert row.summary.classes == tuple(instance.label for instance in sample.instances)
        assert row.source.filename == sample.filename == f"{sample.key}/images/image.png"
        assert sample.metadata == {"part": sample.key.rpartition("/")[0]}
    for old in maskrecords.read_samples("old"):
        merged = samples[f"both/old/{old.key}"]
        assert merged.split == old.split
        assert [one.label for one in merged.instances] == [
            one.label.replace("dust", "speck") for one in old.instances
        ]

    assert dataset.manifest.class_names[1:] == ["cell", "dust", "hair", "speck"]
    known = {"both/new": [1, 1, 1, 1, 0], "both/old": [1, 1, 0, 1, 1], "third": [1, 0, 0, 1, 0]}
    arrays = maskrecords.ArrayDataset("out", "all", size=8, targets=("key", "known_classes"))
    found = [arrays[number] for number in range(len(arrays))]
    assert {one["key"]: one["known_classes"].tolist() for one in found} == {
        key: known[key.rpartition("/")[0]] for key in samples
    }
    classes = {"cell": "part", "dust": "part", "hair": "hair"}
    options = {"size": 8, "batch_size": 99, "targets": ("key", "known_classes")}
    known = {"both/new": [1, 1, 1], "both/old": [1, 0, 1], "third": [1, 0, 1]}
    (batch,) = maskrecords.input_fn("out", "all", classes=classes, **options)
    expected = [known[key.decode().rpartition("/")[0]] for key in batch["key"].numpy()]
    assert batch["known_classes"].numpy().tolist() == expected
    synonyms = {"targets": "known_classes", "classes": {"dust": "dirt", "speck": "dirt"}}
    assert all(one["known_classes"].all() for one in maskrecords.ArrayDataset("out", **synonyms))

    assert maskrecords.check("out").samples == 31
    maskrecords.report("out", "report")
    assert "third does not label" in Path("report/index.html").read_text()
    assert not any(
        "New ids" in note for note in maskrecords.export("out", "coco", format="coco").notes
    )
    files = [COCO(path) for path in Path("coco/annotations").iterdir()]
    assert {image["key"] for file in files for image in file.imgs.values()} == samples.keys()
