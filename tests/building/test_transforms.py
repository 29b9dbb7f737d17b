"""The Beam transforms in pipelines of a user's own."""

import dataclasses

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import maskrecords
from maskrecords.building import (
    DecodeSamples,
    GroupMasks,
    NormalizeShapes,
    ScanFolders,
    WriteRecords,
    plan_build,
    publish,
)
from tests.support.folders import records_by_key
from tests.support.sources import Truth, assert_samples_equal_truths, save_image

pytestmark = pytest.mark.slow


def run(plan, out, step):
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        samples = pipeline | ScanFolders(plan) | GroupMasks(plan) | step
        _ = samples | NormalizeShapes(plan) | WriteRecords(plan, out)
    return publish(plan, out)


def test_the_transforms_write_the_command_s_records_and_a_build_goes_on_from_them(built, tmp_path):
    result = run(plan_build(built.src, workers=0), tmp_path, beam.Filter(lambda e: e.key != "s000"))
    expected = records_by_key(built.out)
    assert result.samples == 19
    assert records_by_key(tmp_path).items() < expected.items()
    assert maskrecords.build(built.src, tmp_path, workers=0).decoded == 1


def test_a_step_on_the_pixels(own, built, tmp_path):
    save_image(own.src / "s000/masks/cell/blank.png", built.truths["s000"].image[..., 0] < 0)
    plan = plan_build(own.src, workers=0)
    invert = beam.Map(lambda sample: dataclasses.replace(sample, image=~sample.image))
    result = run(plan, tmp_path / "new", DecodeSamples(plan) | invert)
    assert result.tallies == {"empty masks skipped": 1, "samples with no mask or label": 4}
    inverted = {key: Truth(~truth.image, truth.masks) for key, truth in built.truths.items()}
    assert_samples_equal_truths(maskrecords.read_samples(tmp_path / "new"), inverted)


def test_a_key_written_twice_is_refused(built, tmp_path):
    with pytest.raises(maskrecords.DataError, match="each key once"):
        run(plan_build(built.src, workers=0), tmp_path, beam.FlatMap(lambda entry: [entry, entry]))
