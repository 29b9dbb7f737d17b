import subprocess
import sys

import numpy as np
import pytest

import maskrecords
from maskrecords.checks import near_copies
from maskrecords.checks.findings import KINDS
from maskrecords.text import spellings
from tests.support.scenes import HTML_CLASS, HTML_KEY, SIDE, box, scene, texture
from tests.support.sources import Truth, write_sample

PLANTED = {
    "split-leak": [
        {"train/plain0", "val/exact"},
        {"train/plain1", "val/mirrored"},
        {"train/png", "val/jpeg"},
    ],
    "duplicate-images": [{"val/copy", "val/plain0"}],
    "duplicate-masks": [{"train/twice"}, {"train/donor", "train/taker"}],
    "whole-image-masks": [{"train/inverted"}, {"train/surrounding"}],
    "lost-instances": [{"train/tiny"}],
    "missing-classes": [{f"val/{HTML_KEY}"}],
    "similar-names": [{"train/capital", "val/capital"}],
}


def cases_of(result):
    return {f.kind: [set(case.samples) for case in f.cases] for f in result.findings}


@pytest.fixture(scope="module")
def result(faulty):
    return maskrecords.check(faulty)


@pytest.fixture(scope="module")
def clean_source(tmp_path_factory):
    """No fault, but the nearest thing to each."""
    src = tmp_path_factory.mktemp("clean")
    blank = np.full((SIDE, SIDE, 3), 7, np.uint8)
    repeating = np.tile(scene(5).image[:96, :96], (2, 2, 1))
    truths = {
        "train/blank": Truth(blank, []),
        "val/blank": Truth(blank, []),
        "train/same-light": Truth(texture(1, 3) + texture(2, 40) // 4, scene(1).masks),
        "val/same-light": Truth(texture(1, 3) + texture(3, 40) // 4, scene(2).masks),
        "train/repeating": Truth(repeating, scene(5).masks),
        "train/large": Truth(scene(6).image, [("cell", box(0, 0, 170, SIDE))]),
        "train/overlap": Truth(scene(7).image, [("cell", box(9, 9, 40, n)) for n in (40, 44)]),
        "train/small": Truth(scene(8).image, [("cell", box(4, 4, 2, 2))]),
        "train/plural": scene(9, "cells"),
        "val/plural": scene(10, "cells"),
        "test/unlabelled": Truth(scene(11).image, []),
    }
    for key, truth in truths.items():
        write_sample(src, key, truth)
    return src


@pytest.fixture(scope="module", params=["fit", "tile"])
def clean(request, clean_source, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    maskrecords.build(clean_source, out, size=96, resize=request.param, workers=0)
    return out


@pytest.mark.parametrize("kind", [kind.name for kind in KINDS])
def test_finds_the_planted_fault_and_no_other_of_its_kind(result, kind):
    assert sorted(map(sorted, cases_of(result)[kind])) == sorted(map(sorted, PLANTED[kind]))


@pytest.mark.parametrize("kind", [kind.name for kind in KINDS])
@pytest.mark.slow
def test_is_silent_on_clean_data(clean, kind):
    assert cases_of(maskrecords.check(clean)).get(kind) is None


def test_cases_say_what_is_wrong(result):
    details = {case.detail for finding in result.findings for case in finding.cases}
    assert details >= {
        "2 identical images in eval and train",
        "2 nearly identical images in eval and train",
        "instance 1 ('cell') repeats an earlier one",
        "instance 0 ('cell') covers 99.7% of the image",
        "1 of 2 instances lost from 192x192 to 96x96",
        f"{HTML_CLASS!r} is not in train, but in 1 sample of eval",
    }


def test_the_limit_on_decoding_keeps_exact_findings_and_says_what_it_left(faulty):
    limited = maskrecords.check(faulty, max_decoded=0)
    assert cases_of(limited)["split-leak"] == [{"train/plain0", "val/exact"}]
    assert cases_of(limited)["whole-image-masks"] == [{"train/inverted"}]
    assert [note.partition(" unchecked")[0] for note in limited.notes] == [
        "Left 2 look-alike pairs",
        "Left 1 large mask",
    ]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 1),
        (["--fail-on", "error"], 1),
        (["--skip", "split-leak"], 1),
        (["--skip", "split-leak", "--fail-on", "error"], 0),
        (["--fail-on", "never"], 0),
        (["--version", "1"], 0),
    ],
)
def test_exit_status(cli, faulty, flags, status):
    outcome = cli("check", faulty, "--json", *flags)
    assert (outcome.status, outcome.json["passed"]) == (status, status == 0)


def test_the_command_names_samples_and_gives_advice(cli, faulty):
    text = cli("check", faulty).out
    assert "Error: The same image in two splits (split-leak, 6 samples)" in text
    assert "keep   'val/exact/images/image.png' (eval, 192x192)" in text
    assert "remove 'train/plain0/images/image.png' (train, 192x192)" in text
    assert f"maskrecords update {faulty} --exclude ./train/plain0 " in text
    assert "--group-by" in text


def test_an_unknown_kind_is_a_wrong_call(cli, faulty):
    outcome = cli("check", faulty, "--skip", "leak")
    assert outcome.status == 2
    assert "split-leak" in outcome.err


@pytest.mark.parametrize(
    ("names", "is_found"),
    [
        (["stop sign", "Stop Sign"], True),
        (["stop sign", "stop sign "], True),
        (["stop sign", "stop\N{NO-BREAK SPACE}sign"], True),
        (["stop sign", "stop_sign"], True),
        (["type 1", "type 2"], False),
        (["1_11", "11_1"], False),
    ],
)
def test_spellings(names, is_found):
    assert bool(spellings(names)) == is_found


def test_candidates_hold_every_turned_and_dimmed_copy_among_thousands():
    sketches = np.random.default_rng(0).integers(0, 256, (3000, 8, 8), np.uint8)
    copies = [near_copies.oriented(sketches[n], n % 8) // 2 for n in range(40)]
    batches = near_copies.candidate_pairs(np.array([*sketches, *copies]), np.arange(3040) % 3)
    pairs = np.concatenate(list(batches))
    assert sorted(pairs[:, :2].tolist()) == [[n, 3000 + n] for n in range(40)]


def test_check_report_and_export_load_neither_tensorflow_nor_beam(faulty, tmp_path):
    script = (
        "import sys, maskrecords as m; out, folder = sys.argv[1:]; m.check(out); "
        "m.report(out, folder, gallery=1); m.export(out, folder, format='model-garden'); "
        "print(sorted({'tensorflow', 'apache_beam'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, faulty, tmp_path], text=True)
    assert printed == "[]\n"
