from types import SimpleNamespace

import pytest

from maskrecords import UsageError
from maskrecords.evaluation import blessing
from maskrecords.evaluation.blessing import BlessingOptions


def scores(overall, trained_on=0, **per_class):
    return SimpleNamespace(
        judged_by="mean_iou",
        constant_score=0.3,
        trained_on=trained_on,
        metrics={"mean_iou": overall, "iou": 0.9},
        per_class={name: {"iou": score} for name, score in per_class.items()},
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"min_score": 0.6}, []),
        ({"min_score": 0.61}, ["mean_iou is 0.6000, below --min-score 0.61."]),
        ({"min_score": 0.61, "metric": "iou"}, []),
        ({"min_class_score": 0.5}, ["iou of 'dust' is 0.2000"]),
        ({"min_class_score": "0.5, dust=0.1"}, []),
        ({"min_class_score": "cell=0.9"}, ["iou of 'cell' is 0.8000"]),
        ({"min_class_score": {"cel": 0.1}}, ["--min-class-score names 'cel'"]),
    ],
)
def test_thresholds(options, expected):
    found = list(blessing.shortfalls(scores(0.6, cell=0.8, dust=0.2), BlessingOptions(**options)))
    assert len(found) == len(expected)
    assert all(map(str.startswith, found, expected))


@pytest.mark.parametrize(
    ("baseline", "options", "expected"),
    [
        (scores(0.605, cell=1.0), {}, []),
        (scores(0.62), {}, ["mean_iou is 0.6000, against 0.6200"]),
        (scores(0.62), {"metric": "iou"}, []),
        (scores(0.605), {"max_regression": 0}, ["mean_iou is 0.6000, against 0.6050"]),
        (scores(0.5, cell=0.95, gone=1), {"max_class_regression": 0.1}, ["iou of 'cell' is 0.8"]),
    ],
)
def test_regressions(baseline, options, expected):
    candidate = scores(0.6, cell=0.8, new=0.0)
    found = list(blessing.regressions(candidate, baseline, BlessingOptions(**options)))
    assert len(found) == len(expected)
    assert all(map(str.startswith, found, expected))


def test_a_regression_says_if_the_last_model_knew_the_samples():
    (reason,) = blessing.regressions(scores(0.6), scores(0.9, trained_on=8), BlessingOptions())
    assert "was trained on 8 of these samples" in reason


def test_a_constant_answer_must_be_beaten_whatever_metric_is_named():
    (reason,) = blessing.shortfalls(scores(0.3), BlessingOptions(metric="iou"))
    assert reason.startswith("mean_iou is 0.3000, which is no better than the 0.3000")
    assert not list(blessing.shortfalls(scores(0.3), BlessingOptions(allow_constant=True)))


def test_a_metric_of_another_task_is_refused_before_training():
    with pytest.raises(UsageError, match="for --task segment, found box_map"):
        BlessingOptions(metric="box_map").check_task("segment")
