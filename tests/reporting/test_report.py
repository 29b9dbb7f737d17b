import json
import shutil
import statistics

import numpy as np
import pytest
from PIL import Image

import maskrecords
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.reporting import counts, drawing, gallery, pictures
from maskrecords.samples import runs
from maskrecords.versions.history import compare_with_previous
from tests.reporting.written import columns_in, drawing_of, filled
from tests.support.scenes import HTML_CLASS
from tests.support.sources import Truth, write_sample


def test_counts_equal_those_of_the_source(built):
    records = SortedRecords(maskrecords.open_dataset(built.out))
    splits = [counts.Frequencies(records.dataset.index(split)) for split in ("train", "eval")]
    masks = [pair for truth in built.truths.values() for pair in truth.masks]
    for count in counts.count_classes(records.holders[0], [split.classes for split in splits]):
        assert count.total == sum(name == count.name for name, _ in masks)
        assert count.samples == sum(count.name in dict(t.masks) for t in built.truths.values())
    for histogram, values in [
        (
            counts.instance_areas([split.areas for split in splits]),
            [mask.sum() for _, mask in masks],
        ),
        (
            counts.instances_per_sample([split.instances for split in splits]),
            [len(t.masks) for t in built.truths.values()],
        ),
    ]:
        expected = [sum(bar.low <= value <= bar.high for value in values) for bar in histogram.bars]
        assert [bar.total for bar in histogram.bars] == expected
        assert sum(expected) == len(values)
        assert histogram.median == statistics.median_low(values)
        assert histogram.top >= max(expected)
    assert dict(counts.image_sizes(records).dots) == {
        truth.image.shape[:2]: 5 for truth in built.truths.values()
    }


def test_history_tells_changed_samples_from_those_that_were_only_saved_again(faulty):
    history = compare_with_previous(maskrecords.open_dataset(faulty))
    assert (history.removed, history.changed, history.moved) == (
        ["train/gone"],
        ["train/edited"],
        [],
    )
    assert len(history.added) == 14
    assert set(history.new_names) == {"Cell", HTML_CLASS}
    assert compare_with_previous(maskrecords.open_dataset(faulty, 1)) is None


@pytest.mark.slow
def test_changes_say_what_happened_to_a_sample_and_that_a_class_is_gone(own, tmp_path):
    truths = own.truths
    name, mask = truths["s000"].masks[0]
    write_sample(own.src, "s004", Truth(truths["s004"].image, [("rare", np.ones((40, 56), bool))]))
    maskrecords.update(own.out, workers=0)
    shutil.rmtree(own.src / "s004/masks/rare")
    write_sample(own.src, "s004", Truth(truths["s004"].image, [(name, mask)]))
    write_sample(own.src, "s000", Truth(truths["s000"].image, [(name, ~mask)]))
    write_sample(own.src, "s001", Truth(255 - truths["s001"].image, []))
    maskrecords.update(own.out, workers=0, max_removed=1)

    assert compare_with_previous(maskrecords.open_dataset(own.out)).details == {
        "s000": f"the masks changed, from {mask.sum():,} to {(~mask).sum():,} pixels",
        "s001": "the image's pixels changed",
        "s004": f"instances of {name!r} went from 0 to 1, 'rare' went from 1 to 0",
    }
    maskrecords.report(own.out, tmp_path / "report", gallery=0)
    page = (tmp_path / "report/index.html").read_text()
    assert page.count("lost its last") == page.count("rare</b> lost its last instance") == 1


def test_outlines_are_the_source_s_masks_even_over_a_reduced_picture(built, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_SIDE", 50)
    maskrecords.report(built.out, tmp_path)
    for key, truth in built.truths.items():
        drawn, shape = drawing_of(tmp_path, key), truth.image.shape[:2]
        found = [
            filled(one["path"], shape).tobytes() for one in drawn["layers"]["labels"]["shapes"]
        ]
        assert sorted(found) == sorted(mask.tobytes() for _, mask in truth.masks)
        assert ("reduced to 50" in drawn["note"]) == (max(shape) > 50)
    assert max(max(Image.open(path).size) for path in tmp_path.glob("samples/*.jpg")) == 50


def test_a_small_gallery_starts_with_findings_and_has_every_class_and_split(faulty):
    records = SortedRecords(maskrecords.open_dataset(faulty))
    findings = maskrecords.check(faulty).findings
    chosen = list(records.rows(np.array(gallery.choose(records, findings, 14))))
    keys = {row.summary.key for row in chosen}
    assert len(keys) == 14
    assert all(keys & set(finding.samples) for finding in findings)
    assert chosen[0].summary.key in findings[0].samples
    plain = list(records.rows(np.array(gallery.choose(records, (), 5))))
    assert {name for row in plain for name in row.summary.classes} == {"cell", "Cell", HTML_CLASS}
    assert {row.shard.split for row in plain} == {"train", "eval"}


def test_masks_are_tinted_and_outlined_and_a_small_one_shows_over_a_large_one():
    small, large = runs.from_box(4, 4, 8, 8), runs.from_box(2, 2, 12, 12)
    patches = [(small, 1), (large, 0)]
    pixels = np.asarray(drawing.draw_masks(patches, (16, 16), (32, 32)).convert("RGBA"))
    np.testing.assert_array_equal(np.argwhere(pixels[..., 3])[[0, -1]], [[4, 4], [23, 23]])
    assert "#{:02x}{:02x}{:02x}".format(*pixels[12, 12]) == drawing.colour_of(1)
    assert pixels[4, 4, 3] == 255 > pixels[20, 20, 3] > 0


def test_the_command_writes_the_page_and_says_what_the_gallery_leaves_out(cli, faulty, tmp_path):
    outcome = cli("report", faulty, tmp_path, "--gallery", 4, "--json")
    assert (outcome.status, outcome.json["shown"], outcome.json["samples"]) == (0, 4, 23)
    assert "4 of 23 samples" in (tmp_path / "index.html").read_text()
    assert json.loads((tmp_path / "findings.json").read_text()) == outcome.json["findings"]
    assert Image.open(tmp_path / "samples/3.jpg").size == (96, 96)
    columns = columns_in(tmp_path)
    assert columns["key"] == maskrecords.open_dataset(faulty).table()["key"].tolist()
    assert sorted(number for number in columns["picture"] if number is not None) == [0, 1, 2, 3]

    assert cli("report", faulty, tmp_path, "--gallery", 0, "--draw", "train/tiny").status == 0
    assert drawing_of(tmp_path, "train/tiny")["height"] == 96
    outcome = cli("report", faulty, tmp_path, "--draw", "train/tin")
    assert (outcome.status, "'train/tin'" in outcome.err) == (2, True)

    maskrecords.report(faulty, tmp_path, gallery=0)
    assert not (tmp_path / "samples").exists()


def test_a_page_of_someone_else_is_not_replaced(faulty, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(maskrecords.UsageError, match=r"index\.html"):
        maskrecords.report(faulty, tmp_path, gallery=2)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("index.html", "mine")
    ]
