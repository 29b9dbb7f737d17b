"""What a merge refuses and warns of, which it knows before it writes anything."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import maskrecords
from tests.support.folders import file_contents
from tests.support.sources import save_image, write_sample

pytestmark = pytest.mark.usefixtures("parts")


def forecast(**options):
    return maskrecords.merge(["new", "old"], "out", dry_run=True, **options)


def classes(**source_ids):
    pairs = enumerate(source_ids.items(), 1)
    return [{"id": n, "name": name, "source_id": number} for n, (name, number) in pairs]


def test_a_dry_run_writes_nothing(cli):
    outcome = cli("merge", "new", "old", "out", "--dry-run", "--json")
    assert (outcome.json["parts"], outcome.json["samples"]) == ({"new": 20, "old": 6}, 26)
    assert (outcome.json["classes"], outcome.json["warnings"]) == (["cell", "dust"], [])
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("new old", "built from a source"),
        ("new old ./new/ out", "found it twice"),
        ("new link out", "found it twice"),
        ("new old copy/new out --names a,b,c", "same keys, images and labels in a and c"),
        ("old copy/new new out", "found 'new' for both"),
        ("new nothing out", "found no manifest.json"),
        ("new old out --names a", "expected 2 names"),
        ("new old out --names a,b/c", "without a slash"),
        ("new old out --map cel=x", "the names are 'cell', 'dust'"),
        ("new old out --map cell", "OLD=NEW, where OLD"),
        ("new old out --map dust=background", "only renames"),
        ("new old out --map dust=a --map dust=b", "one new name for 'dust'"),
        ("new old out --absent other:dust", "The parts are new, old"),
    ],
)
def test_a_wrong_call_changes_nothing(cli, tmp_path, arguments, problem):
    shutil.copytree("new", "copy/new")
    Path("link").symlink_to("new")
    before = file_contents(tmp_path)
    outcome = cli("merge", *arguments.split())
    assert (outcome.status, problem in outcome.err) == (2, True), outcome.err
    assert file_contents(tmp_path) == before


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"channels": 1}, "update .*new --channels 3`"),
        ({"dtype": "float32", "depth": 32}, "build .*old again with --dtype float32"),
        ({"no_data": 7}, "build .*old again with --no-data=7.0. That is right only if"),
        ({"folds": 5}, "5 in new; 0 in old.*old again with --folds 5"),
        ({"options": {"preprocessing_fn": "mine:f"}}, "mine:f in new; none in old"),
    ],
)
def test_what_cannot_be_joined_is_refused(parts, fields, advice):
    parts("new", **fields)
    with pytest.raises(maskrecords.MaskRecordsError, match=advice):
        forecast()


@pytest.mark.parametrize(
    ("fields", "difference"),
    [
        ({"options": {"size": [8, 8], "resize": "tile"}}, "8x8 --resize tile in new; no --size in"),
        ({"options": {"slice_axis": 1}}, "--slice-axis 1 in new; the defaults in old"),
        ({"metadata": {"age": "text"}}, "'age' is text in new; int in old"),
    ],
)
def test_parts_that_were_not_built_alike_get_a_warning(parts, fields, difference):
    parts("old", metadata={"age": "int"})
    parts("new", **fields)
    (warning,) = forecast().warnings
    assert difference in warning


def test_the_advice_on_names_that_are_spelled_alike_joins_them():
    maps = ["old:cell=Du st"]
    apart = forecast(map=maps)
    assert apart.classes == ["Du st", "cell", "dust"]
    flags = shlex.split(re.search(r"add (.*)\.$", apart.warnings[0])[1])
    joined = forecast(map=[*maps, *flags[1::2]])
    assert (joined.classes, joined.unknown_classes) == (["Du st", "cell"], {"old": ["cell"]})


@pytest.mark.parametrize(
    ("absent", "unknown"),
    [
        ((), {"new": ["a:b"], "old": ["dust"]}),
        ("a:b", {"old": ["dust"]}),
        ("old:dust", {"new": ["a:b"]}),
        ("new:*", {"old": ["dust"]}),
        ("*", {}),
    ],
)
def test_a_class_is_unknown_where_it_is_neither_labelled_nor_absent(caplog, absent, unknown):
    assert forecast(map={"old:dust": "a:b"}, absent=absent).unknown_classes == unknown
    assert ("--known-classes" in caplog.text) == bool(unknown)
    for part, (name,) in unknown.items():
        assert f"{part} does not label {name!r}" in caplog.text


def test_a_class_that_a_later_version_leaves_out_is_not_labelled(parts):
    table = classes(dust=None, cell=None, hair=None)
    parts("new", classes=table)
    assert forecast().classes == ["dust", "cell", "hair"]
    parts("new", version=2, options={"background": ["hair"]})
    assert forecast().classes == ["dust", "cell"]


@pytest.mark.slow
def test_the_advice_on_pixels_leads_to_a_merge_that_warns_of_shared_images(cli, built):
    key = next(maskrecords.read_samples("new", "eval")).key
    save_image("src/x/images/image.png", np.arange(64, dtype=np.uint8).reshape(8, 8))
    save_image("src/x/masks/cell/0.png", np.eye(8, dtype=bool))
    maskrecords.build("src", "grey", splits="train=1", workers=0)
    refused = cli("merge", "new", "grey", "out")
    assert refused.status == 1

    write_sample("src", "twin", built.truths[key])
    command = re.search(r"`maskrecords (.*)`", refused.err)[1]
    assert cli(*shlex.split(command), "--workers", 0).status == 0
    outcome = cli("merge", "new", "grey", "out", "--dry-run")
    assert outcome.status == 0
    assert (
        f"1 image in several parts and in different splits or folds, such as new/{key} "
        in outcome.err
    )
    assert "(eval) and grey/twin (train)" in outcome.err
