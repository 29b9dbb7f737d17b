"""Data sets as each release stored them. A fixture is never made again or edited.

Each was built with no options from `write_source(src, 6, shapes=[(6, 9), (8, 5)])`, and
`truths.json` beside it holds those samples as plain lists.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import maskrecords
from tests.support.sources import Truth, assert_samples_equal_truths, write_sample

FIXTURES = Path(__file__).with_name("fixtures")

pytestmark = pytest.mark.parametrize("version", [1, 2])


def fixture(version):
    stored = json.loads((FIXTURES / "truths.json").read_text())
    return FIXTURES / f"format-{version}", {
        key: Truth(
            np.array(image, np.uint8), [(name, np.array(mask, bool)) for name, mask in masks]
        )
        for key, (image, masks) in stored.items()
    }


def test_it_opens_whole(version):
    out, truths = fixture(version)
    assert maskrecords.verify(out).ok
    assert_samples_equal_truths(maskrecords.read_samples(out), truths)


def test_it_feeds_through_its_own_graph(version):
    out, truths = fixture(version)
    train = [sample.key for sample in maskrecords.read_samples(out, "train")]
    pixels = np.concatenate([truths[key].image.reshape(-1, 3) for key in train])
    batches = maskrecords.input_fn(
        out, "all", batch_size=1, batching="bucket", targets=("key", "count")
    )
    found = {batch["key"].numpy()[0].decode(): batch for batch in batches}
    assert found.keys() == truths.keys()
    for key, truth in truths.items():
        expected = (truth.image - pixels.mean(axis=0)) / pixels.std(axis=0)
        np.testing.assert_allclose(found[key]["image"][0], expected, atol=1e-5)
        assert found[key]["count"].numpy().sum() == sum(mask.sum() for _, mask in truth.masks)


@pytest.mark.slow
def test_a_build_updates_it_and_leaves_its_version_readable(version, tmp_path):
    stored, truths = fixture(version)
    out = shutil.copytree(stored, tmp_path / "out")
    for key, truth in truths.items():
        write_sample(tmp_path / "src", key, truth)
    assert maskrecords.build(tmp_path / "src", out, workers=0).version == 2
    for number in (1, 2):
        assert_samples_equal_truths(maskrecords.read_samples(out, version=number), truths)


@pytest.mark.slow
def test_a_refused_update_says_if_the_release_may_be_the_cause(version, tmp_path):
    stored, truths = fixture(version)
    out = shutil.copytree(stored, tmp_path / "out")
    for key, truth in truths.items():
        write_sample(tmp_path / "src", key, Truth(truth.image, truth.masks[:1]))
    with pytest.raises(maskrecords.DataError, match="--max-removed") as refusal:
        maskrecords.build(tmp_path / "src", out, workers=0)
    assert ("release 0.1" in str(refusal.value)) == (version == 1)


@pytest.mark.parametrize("is_relative", [True, False])
def test_a_path_that_a_release_stored_as_typed_is_named(version, cli, tmp_path, is_relative):
    stored, truths = fixture(version)
    out, src = shutil.copytree(stored, tmp_path / "out"), tmp_path / "src"
    for key, truth in truths.items():
        write_sample(src, key, truth)
    (src / "names.txt").write_text("cell")
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["options"]["classes"] = "names.txt" if is_relative else f"{src}/names.txt"
    (out / "manifest.json").write_text(json.dumps(manifest))

    outcome = cli("build", src, out, "--dry-run")
    is_named = f"--classes is taken to be {src}/names.txt" in outcome.err
    assert is_named == (is_relative and version == 1)
    assert outcome.status == 0, outcome.err
