"""A build stores what release 0.1.0 stored, so updating a released data set decodes nothing.

`fixtures/golden.json` holds what that release made of each source, and `golden_tools.json` what
format 2 first made of the sources that came with it. An entry changes only together with
`DECODER_VERSION` or the format's version.
"""

import base64
import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

import maskrecords
from tests.support.golden_sources import SOURCES, labelme, mask, photo, write_golden_source
from tests.support.golden_tools import TOOL_SOURCES

GOLDEN = Path(__file__).with_name("fixtures") / "golden.json"
_PINNED_FIELDS = ("layout", "mask_meaning", "analysis", "classes", "labels", "tallies")
# Format 1 could not say that labels are not known. An update copies such samples to new shards.
_WITH_UNKNOWN_LABELS = {
    "panoptic": ["shards", "analysis"],
    "sample-folders": ["shards", "analysis"],
}


def stored(name, folder, sources=SOURCES):
    """Builds a source, and returns all that a later build compares its own work with."""
    out = folder / "out"
    maskrecords.build(folder / "src", out, **write_golden_source(name, folder / "src", sources))
    manifest = json.loads((out / "manifest.json").read_text())
    receipts = pd.concat(pd.read_parquet(out / shard["receipt"]) for shard in manifest["shards"])
    rejections = map(json.loads, (out / manifest["rejections"]).read_text().splitlines())
    dataset = maskrecords.open_dataset(out)
    return {
        "fingerprints": dict(zip(receipts["sample"], receipts["fingerprint"], strict=True)),
        "rejections": {line["key"]: line.get("fingerprint") for line in rejections},
        "records": {
            row.summary.key: hashlib.sha256(dataset.record(row)).hexdigest()[:16]
            for row in dataset.rows()
        },
        "shards": sorted(f"{one['split']} {one['sha256'][:16]}" for one in manifest["shards"]),
        **{field: manifest[field] for field in _PINNED_FIELDS},
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_fingerprints_and_records_are_those_of_the_release(name, tmp_path):
    found, released = stored(name, tmp_path), json.loads(GOLDEN.read_text())[name]
    for field in _WITH_UNKNOWN_LABELS.get(name, ()):
        assert found.pop(field) != released.pop(field)
    # What a release rejected is tried again, since more kinds of files are read by now.
    retried, rejected = found.pop("rejections"), released.pop("rejections")
    assert retried.keys() == rejected.keys()
    assert all(retried[key] != known for key, known in rejected.items() if known)
    assert found == released


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOL_SOURCES)
def test_those_of_the_later_formats_stay_as_they_are(name, tmp_path):
    pinned = json.loads(GOLDEN.with_name("golden_tools.json").read_text())[name]
    assert stored(name, tmp_path, TOOL_SOURCES) == pinned


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extension", "released"),
    [
        ("png", "2fb8af040594e3628bd7a34e-0cc98eb2d09d"),
        ("bmp", "2ad2bde3ca368627d1c96157-0cc98eb2d09d"),
        ("pgm", "a1c884299f70d9a37817b933-0cc98eb2d09d"),
    ],
)
def test_only_files_that_the_release_could_misread_are_decoded_again(extension, released, tmp_path):
    # The content decides a file's format, so the same bytes serve under each name.
    files = {"images/a.png": photo(0), f"masks/a.{extension}": mask(255)}
    found = stored("one", tmp_path, {"one": (files, {})})["fingerprints"]["a"]
    assert (found == released) == (extension == "png")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "path", "released"),
    [
        ("sample-folders", "a/masks/cell/1", "1b6b4d51a2bb9fa74ce8456c-0cc98eb2d09d"),
        ("voc", "SegmentationObject/2007_000032", "e322a2ae5bea61b31a6378ee-4d5fcad986b9"),
    ],
)
def test_any_file_of_a_sample_may_be_the_one_that_was_misread(name, path, released, tmp_path):
    files, options = SOURCES[name]
    files = {one.replace(f"{path}.png", f"{path}.bmp"): content for one, content in files.items()}
    found = stored(name, tmp_path, {name: (files, options)})["fingerprints"]
    all_png = json.loads(GOLDEN.read_text())[name]["fingerprints"]
    (changed,) = [found[key] for key in found if found[key] != all_png[key]]
    assert changed != released


@pytest.mark.slow
def test_a_pnm_image_inside_a_labelme_file_is_decoded_again(tmp_path):
    image = base64.b64encode(b"P5 16 12 1023\n" + bytes(2 * 12 * 16)).decode()
    found = stored("one", tmp_path, {"one": ({"a.json": labelme(imageData=image)}, {})})
    content, meaning = found["fingerprints"]["a"].split("-")
    assert (content != "309c4ba9993750bb1f18cdaa", meaning) == (True, "a6e014c4bbec")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "released"),
    [
        ({"background": "255"}, "7651c6533a96"),
        ({"background": "#ffffff"}, "4fe3f037c259"),
        ({"ignore": "#555555"}, "a79818cd5734"),
    ],
)
def test_masks_are_decoded_again_if_a_flag_goes_by_a_grey(options, released, tmp_path):
    files = {"images/a.png": photo(0), "masks/a.png": mask(255)}
    found = stored("one", tmp_path, {"one": (files, options)})
    content, meaning = found["fingerprints"]["a"].split("-")
    assert content == "2fb8af040594e3628bd7a34e"
    assert meaning != released
