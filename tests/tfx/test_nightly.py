"""One ROOT through a series of nights. The runs are made once, and each test looks at one."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_data_validation as tfdv
from tfx import components

import maskrecords
from maskrecords.ops.graph import TransformGraph
from maskrecords_tfx import create_pipeline, run_pipeline
from maskrecords_tfx.config import STAGES
from tests.support import pipelines
from tests.support.pipelines import quick_config
from tests.support.sources import random_truth, save_image, write_sample, write_source

pytestmark = pytest.mark.slow

STEPS = [step for steps in STAGES.values() for step in steps]
GOOD = {"epochs": 15, "width": 6, "batch_size": 4, "learning_rate": 0.02}
BAD = {"epochs": 1, "learning_rate": 1e-9}


@dataclasses.dataclass
class Night:
    result: object
    serving: list
    trainings: int


class Nights(dict):
    def __init__(self, folder):
        self.src, self.root = folder / "Ann's photos", folder / 'the "nightly" root'
        self.truths = write_source(self.src, 30)
        self.built = folder / "built"
        maskrecords.build(self.src, self.built, size=32, workers=0)

    def run(self, name, train=GOOD, **settings):
        try:
            config = quick_config(self.src, self.root, train=train, **{"blessing": {}, **settings})
            result = run_pipeline(config)
        except maskrecords.DataError as error:
            result = error
        trainings = len(list(self.root.glob("artifacts/trainer/model/*")))
        self[name] = Night(result, pipelines.pushed(self.root), trainings)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    nights = Nights(tmp_path_factory.mktemp("nights"))
    nights.run("too demanding", blessing={"min_score": 1, "min_class_score": {"dust": 1}})
    nights.run("first")
    (nights.src / "notes.txt").write_text("Not a sample.")
    nights.run("untouched")
    nights.run("other thresholds", blessing={"min_score": 0.001})
    nights.run("bad model", BAD)
    shutil.rmtree(nights.root / "serving")
    nights.run("serving deleted")

    mask = next((nights.src / "s001").glob("masks/*/0000.png"))
    save_image(mask, np.ones(nights.truths["s001"].image.shape[:2], bool))
    nights.run("changed mask", BAD, blessing={"max_regression": 1})

    truth = random_truth(np.random.default_rng(1), (40, 40), 2, classes=("bubble",))
    write_sample(nights.src, "s100", truth)
    nights.run("new class")
    nights.run("accepted", accept_changes=True)
    nights.run("after accepting")
    return nights


def steps_that(state, night):
    return [step for step, found in night.result.steps.items() if found == state]


def test_the_components_that_should_be_stock_are(tmp_path):
    pipeline = create_pipeline(quick_config(tmp_path / "src", tmp_path / "root"))
    kinds = {step.id: type(step) for step in pipeline.components}
    assert sorted(kinds) == sorted(STEPS)
    assert kinds["statistics-gen"] is components.StatisticsGen
    assert kinds["example-validator"] is components.ExampleValidator
    assert kinds["transform"] is components.Transform
    assert kinds["trainer"] is components.Trainer
    assert kinds["pusher"] is components.Pusher


def test_a_model_below_the_thresholds_is_not_pushed(nights):
    night = nights["too demanding"]
    assert steps_that("ran", night) == STEPS
    assert (night.result.blessed, night.result.pushed, night.serving) == (False, None, [])
    overall, of_class = night.result.reasons
    assert "below --min-score 1" in overall
    assert "of 'dust'" in of_class


def test_new_thresholds_judge_the_same_model_again(nights):
    night = nights["first"]
    assert steps_that("ran", night) == ["evaluator", "pusher"]
    assert night.serving == [night.result.pushed]
    assert night.result.baseline_metrics is None


def test_the_pushed_model_segments_images_of_any_size(nights):
    model = nights["serving deleted"].result.pushed
    pipelines.assert_segments_any_size(model)
    truth = random_truth(np.random.default_rng(5), (90, 70), 4)
    expected = np.any([mask for _, mask in truth.masks], axis=0)
    found = pipelines.segment(model, truth.image) > 0
    assert (expected & found).sum() / (expected | found).sum() > 0.5


def test_records_equal_those_of_build(nights):
    examples = Path(nights["first"].result.artifacts["example-gen"]["examples"])
    built = maskrecords.open_dataset(nights.built)
    assert sorted(path.name for path in examples.glob("Split-*")) == ["Split-eval", "Split-train"]
    for split in ("train", "eval"):
        files = [str(path) for path in (examples / f"Split-{split}").iterdir()]
        found = tf.data.TFRecordDataset(files).as_numpy_iterator()
        assert sorted(found) == sorted(map(built.record, built.rows(split)))


def test_transforms_statistics_equal_those_of_build(nights):
    outputs = nights["first"].result.artifacts["transform"]
    assert list(outputs) == ["transform_graph"]
    graph = TransformGraph(outputs["transform_graph"])
    expected = maskrecords.open_dataset(nights.built).manifest.statistics
    assert graph.constant("channel_mean").numpy().tolist() == list(expected.mean)
    assert graph.constant("channel_deviation").numpy().tolist() == list(expected.deviation)
    assert graph.constant("class_weights").numpy().tolist() == list(expected.class_weights)


def test_statistics_count_every_instance_and_hold_no_pixels(nights):
    folder = Path(nights["first"].result.artifacts["statistics-gen"]["statistics"])
    [found] = tfdv.load_stats_binary(str(folder / "Split-train/FeatureStats.pb")).datasets
    features = {feature.path.step[0]: feature for feature in found.features}
    samples = list(maskrecords.read_samples(nights.built, "train"))
    assert found.num_examples == len(samples)
    classes = features["class"].string_stats.common_stats
    assert classes.tot_num_values == sum(len(sample.instances) for sample in samples)
    assert {name for name, f in features.items() if not f.HasField("num_stats")} == {
        "class",
        "label",
    }


def test_a_second_run_is_served_from_the_cache(nights):
    night = nights["untouched"]
    assert steps_that("cached", night) == STEPS
    assert night.result.data["decoded"] == 0
    assert night.serving == nights["first"].serving


def test_a_model_is_not_pushed_twice(nights):
    night = nights["other thresholds"]
    assert night.serving == nights["first"].serving
    assert "stays the newest" in night.result.reasons[0]


def test_a_model_worse_than_the_last_pushed_is_not_pushed(nights):
    night = nights["bad model"]
    assert steps_that("ran", night) == ["trainer", "evaluator", "pusher"]
    assert night.serving == nights["first"].serving
    assert night.result.baseline_metrics == nights["first"].result.metrics
    assert "for the last pushed model" in night.result.reasons[-1]
    assert night.result.main_metric == "mean_iou"


def test_a_deleted_model_is_pushed_again_without_training(nights):
    night = nights["serving deleted"]
    assert steps_that("ran", night) == ["evaluator", "pusher"]
    assert night.serving == [night.result.pushed]


def test_one_changed_mask_reruns_everything_and_decodes_one_sample(nights):
    night = nights["changed mask"]
    assert steps_that("ran", night) == STEPS
    assert (night.result.data["version"], night.result.data["decoded"]) == (2, 1)
    assert night.serving == [*nights["serving deleted"].serving, night.result.pushed]
    examples = night.result.artifacts["example-gen"]["examples"]
    files = [str(path) for path in Path(examples).glob("Split-*/*")]
    assert len(list(tf.data.TFRecordDataset(files))) == 30


def test_an_unknown_class_stops_the_run_before_training(nights):
    night, before = nights["new class"], nights["changed mask"]
    assert (night.trainings, night.serving) == (before.trainings, before.serving)
    assert "Unknown class 'bubble' in 1 of 31 samples, such as s100." in str(night.result)
    assert "--accept-changes" in str(night.result)
    assert str(nights.root / "schema.pbtxt") in str(night.result)


def test_an_accepted_class_gets_a_new_id_and_stays_accepted(nights):
    night = nights["accepted"]
    assert night.result.steps["example-gen"] == "cached"
    assert night.result.data["classes"] == ["cell", "dust", "bubble"]
    graph = TransformGraph(night.result.artifacts["transform"]["transform_graph"])
    assert graph.class_ids(tf.constant(["bubble", "cell", "dust"])).numpy().tolist() == [3, 1, 2]
    assert night.result.pushed == night.serving[-1]
    assert nights["after accepting"].result.steps["trainer"] == "cached"
    assert nights["after accepting"].serving == night.serving


def test_the_last_pushed_model_is_scored_on_todays_data(nights):
    result = nights["accepted"].result
    verdict = json.loads(
        Path(result.artifacts["evaluator"]["evaluation"], "verdict.json").read_text()
    )
    assert verdict["baseline_model"] == nights["changed mask"].result.pushed
    assert verdict["baseline"]["version"] == verdict["candidate"]["version"] == 3
