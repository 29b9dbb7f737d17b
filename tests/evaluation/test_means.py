"""A class that no scored sample has must not decide which of two models is the better."""

import keras
import numpy as np
import pytest

import maskrecords
from maskrecords.evaluation.blessing import BlessingOptions, judge
from tests.support.networks import export_formula
from tests.support.oracles import sklearn
from tests.support.sources import save_image

CLASSES = ["background", "cell", "dust"]

TRUE = np.zeros((16, 16), np.uint8)
TRUE[2:10, 2:10] = 1

# The cell has a dim edge, and one pixel of the background is as grey as dust.
IMAGE = TRUE * np.uint8(250)
IMAGE[2, 2:10], IMAGE[14, 14] = 180, 60


def good(pixels):
    """It finds the whole cell, and takes the grey pixel for dust."""
    return (pixels > 100) * 1 + ((pixels > 30) & (pixels < 100)) * 2


def worse(pixels):
    """It misses the cell's edge, and sees no dust."""
    return (pixels > 200) * 1


def labelled_mean(network):
    return sklearn.jaccard_score(
        TRUE.ravel(), network(IMAGE).ravel(), labels=[0, 1], average="macro"
    )


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Only the train split has dust."""
    folder = tmp_path_factory.mktemp("means")
    for number, split in enumerate(["train", "train", "val", "val"]):
        image, mask = IMAGE.copy(), TRUE.copy()
        image[0, 0], mask[14, 14] = number, 2 * (split == "train")
        save_image(folder / f"src/{split}/images/s{number}.png", image)
        save_image(folder / f"src/{split}/masks/s{number}.png", mask)
    (folder / "src/classes.txt").write_text("\n".join(CLASSES))
    maskrecords.build(folder / "src", folder / "out", workers=0)
    return str(folder / "out")


def export(out, folder, network):
    answers = np.eye(3, dtype=np.float32)[network(np.arange(256))]
    lookup = keras.layers.Embedding(256, 3, weights=[answers])
    return str(export_formula(out, folder, lambda pixels: lookup(pixels[..., 0] + 0.5)))


@pytest.mark.slow
def test_the_gate_goes_by_the_labelled_classes(out, tmp_path):
    old, new = export(out, tmp_path / "old", good), export(out, tmp_path / "new", worse)

    verdict = judge(new, old, out, BlessingOptions(), page=str(tmp_path / "page"))

    assert verdict.candidate.metrics["mean_iou"] == pytest.approx(labelled_mean(worse))
    assert verdict.baseline.metrics["mean_iou"] == pytest.approx(labelled_mean(good))
    (reason,) = verdict.reasons
    assert "for the last pushed model" in reason
    assert "No scored sample has" in (tmp_path / "page/index.html").read_text()
    assert judge(old, new, out, BlessingOptions(min_score=0.99, min_class_score=0.99)).blessed
    assert not judge(old, None, out, BlessingOptions(min_class_score="dust=0.5")).blessed


def test_a_comparison_keeps_the_usual_means_and_gives_the_comparable_ones(out, tmp_path):
    for network in good, worse:
        for key in "s2", "s3":
            save_image(tmp_path / network.__name__ / f"{key}.png", np.uint8(network(IMAGE)))

    result = maskrecords.evaluate(tmp_path / "worse", out, against=tmp_path / "good", values="ids")

    usual = sklearn.jaccard_score(TRUE.ravel(), good(IMAGE).ravel(), average="macro")
    assert result.against.other.metrics["mean_iou"] == pytest.approx(usual)
    figures = f"mean_iou is {labelled_mean(worse):.4f} against {labelled_mean(good):.4f}."
    assert [note for note in result.notes if "'dust'" in note and note.endswith(figures)]
    alike = maskrecords.evaluate(tmp_path / "good", out, against=tmp_path / "good", values="ids")
    assert not [note for note in alike.notes if "No scored sample" in note]


@pytest.mark.slow
def test_the_same_holds_for_whole_image_labels(tmp_path):
    levels = {"train": {"a": 0, "b": 100, "c": 200}, "val": {"a": 0, "b": 100}}
    for split, labels in levels.items():
        for label, level in labels.items():
            for step in range(3):
                image = np.full((8, 8), level + step + 10 * (split == "val"), np.uint8)
                save_image(tmp_path / f"src/{split}/{label}/{step}.png", image)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)

    def answering(last):
        guesses = {10: 0, 11: 0, 12: 0, 110: 1, 111: 1, 112: last}
        return lambda images: np.array([guesses[round(float(one.mean()))] for one in images])

    result = maskrecords.evaluate(
        answering(last=0), tmp_path / "out", against=answering(last=2), normalize="none"
    )

    first, second = (
        sklearn.f1_score([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, last], labels=[0, 1], average="macro")
        for last in (0, 2)
    )
    assert [note for note in result.notes if f"mean_f1 is {first:.4f} against {second:.4f}" in note]
