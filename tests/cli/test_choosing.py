"""The flags that choose data, tried through `head`."""

import numpy as np
import pytest

import maskrecords
from tests.support.sources import random_truth, save_image, write_sample

ODD_KEYS = ["#7", "007", "a,b", "key", "plain", "zürich 1"]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("odd"), np.random.default_rng(0)
    for key in ODD_KEYS:
        write_sample(folder / "src", key, random_truth(rng, (8, 8), 1))
    maskrecords.build(folder / "src", folder / "out", workers=0, splits="train=1")
    return folder / "out"


def head(cli, out, *flags):
    outcome = cli("head", out, "-n", 99, "--json", *flags)
    assert outcome.status == 0, outcome.err
    return {sample["key"]: sample for sample in outcome.json["samples"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("\ufeff# mine\r\n007\r\n\r\n #7 \r\na,b", ["#7", "007", "a,b"]),
        ("plain\nkey\n007\n", ["007", "key", "plain"]),
        ("key\n", ["key"]),
        ('"a,b",,\n,,\nplain;;\n', ["a,b", "plain"]),
        (',key,age\n0,"a,b",3\n1,#7,4\n# end\n', ["#7", "a,b"]),
        ("My choice\n\nAge;Key\n1,5;zürich 1\n;\n2;key\n", ["key", "zürich 1"]),
        ("Key\nplain\n", ["plain"]),
    ],
)
def test_key_files_are_read_as_people_save_them(odd, cli, tmp_path, text, keys):
    (tmp_path / "keys.csv").write_text(text, newline="")

    assert list(head(cli, odd, "--keys", tmp_path / "keys.csv")) == keys


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "sampling", "message"),
    [
        ("plain\n7\n", "balanced", "found '7' on line 2"),
        ("key\nplain\n", "balanced", "which may be either"),
        ("# none\n", "balanced", "at least one key"),
        ("key,w\na,b,1\n", "w", "2 cells on line 2"),
        ("key,w\n,1\n", "w", "found '' on line 2"),
        ("key,w\nplain,1\n", "weight", "expected one column 'weight'"),
        ("key,w\nplain,-1\n", "w", "on line 2, found '-1'"),
        ("key,w\nplain,high\n", "w", "found 'high'"),
        ("key,w\nplain,1\nplain,2\n", "w", "one weight for 'plain'"),
        ("key;w\nplain;1.000\n", "w", "can be read in two ways"),
    ],
)
def test_a_faulty_key_file_is_refused(odd, cli, tmp_path, text, sampling, message):
    (path := tmp_path / "keys.csv").write_text(text)

    outcome = cli("train", odd, tmp_path / "model", "--keys", path, "--sampling", sampling)

    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        {"keep": ["dust", "cell"]},
        {"keep": ["x"], "map": ["dust=x"]},
        {"map": ["cell=dust", "dust=cell"]},
        {"map": ["dust=cell"]},
        {"map": ["cell=background"]},
    ],
)
def test_keep_and_map_mean_what_they_do_for_a_build(built, cli, tmp_path, flags):
    words = [word for name, each in flags.items() for one in each for word in (f"--{name}", one)]
    maskrecords.build(built.src, tmp_path / "out", workers=0, **flags)
    cli("export", tmp_path / "out", tmp_path / "a", "--format", "yolo")
    cli("export", built.out, tmp_path / "b", "--format", "yolo", *words)

    assert head(cli, built.out, *words) == head(cli, tmp_path / "out")
    assert (tmp_path / "a/data.yaml").read_text() == (tmp_path / "b/data.yaml").read_text()


@pytest.mark.slow
def test_a_second_file_of_keys_does_not_replace_the_first(built, cli):
    assert "expected one file" in cli("head", built.out, "--keys", "a.txt", "--keys", "b.txt").err


def test_labels_are_renamed_and_a_dropped_one_takes_its_images_along(cli, tmp_path):
    for label in ("ant", "bee", "cat"):
        save_image(tmp_path / f"src/{label}/1.png", np.zeros((4, 4, 3), np.uint8))
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="train=1")

    found = head(cli, tmp_path / "out", "--map", "ant=insect", "--map", "cat=")

    assert {key: one["label"] for key, one in found.items()} == {"ant/1": "insect", "bee/1": "bee"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keep", "cel"], "Did you mean 'cell'?"),
        (["--keep", "cell,dust"], "once for each"),
        (["--map", "cell"], "expected OLD=NEW"),
        (["--map", "cell=", "--map", "dust="], "expected a class to be left"),
        (["--map", "cell=__ignore__"], "Only a build"),
        (["--keys", "nowhere.txt"], "expected a file of keys"),
        (["--sampling", "weight"], "and no --keys"),
        (["--fold", "0"], "Build again with --folds"),
        (["--split", "train,tset"], "found 'tset'"),
    ],
)
def test_a_wrong_choice_is_refused(built, cli, tmp_path, flags, message):
    outcome = cli("train", built.out, tmp_path / "model", *flags)

    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
