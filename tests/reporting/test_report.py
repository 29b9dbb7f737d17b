import json
import statistics

import numpy as np
import pytest
from PIL import Image

import maskrecords
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.reporting import counts, drawing, gallery
from maskrecords.samples import runs
from maskrecords.versions.history import compare_with_previous
from tests.support.scenes import HTML_CLASS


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


def test_a_small_gallery_starts_with_findings_and_has_every_class_and_split(faulty):
    records = SortedRecords(maskrecords.open_dataset(faulty))
    findings = maskrecords.check(faulty).findings
    chosen = gallery.choose(records, findings, 14)
    keys = {row.summary.key for row in chosen}
    assert len(keys) == 14
    assert all(keys & set(finding.samples) for finding in findings)
    assert chosen[0].summary.key in findings[0].samples
    plain = gallery.choose(records, (), 5)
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
    assert Image.open(tmp_path / "samples/3.jpg").size == (560, 560)

    maskrecords.report(faulty, tmp_path, gallery=0)
    assert not (tmp_path / "samples").exists()


def test_a_page_of_someone_else_is_not_replaced(faulty, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(maskrecords.UsageError, match=r"index\.html"):
        maskrecords.report(faulty, tmp_path, gallery=2)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("index.html", "mine")
    ]
