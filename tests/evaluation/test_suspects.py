import numpy as np
import pytest

import maskrecords
from tests.support.networks import brightness, export_formula
from tests.support.sources import Truth, save_image, write_sample

pytestmark = pytest.mark.slow

SIDE = 64


def scene(rng):
    """Five squares apart from each other, in cells of a grid."""
    image, masks = rng.integers(0, 60, (SIDE, SIDE, 3), np.uint8), []
    for cell in rng.choice(16, 5, replace=False):
        (top, left), mask = 16 * np.array(divmod(cell, 4)), np.zeros((SIDE, SIDE), bool)
        top, left = np.add(rng.integers(3, 7, 2), (top, left))
        mask[top : top + 6, left : left + 6], name = True, "cell"
        image[mask] = 250
        masks.append((name, mask))
    return Truth(image, masks)


@pytest.fixture(scope="module")
def spoiled(tmp_path_factory):
    """Returns a data set in two folds, and the labels as they were before six were spoiled."""
    folder, rng = tmp_path_factory.mktemp("spoiled"), np.random.default_rng(0)
    scenes = {f"s{number:02}": scene(rng) for number in range(16)}
    masks = {key: truth.masks for key, truth in scenes.items()}
    changed = {
        "s01": [(name, np.roll(mask, (3, -2), (0, 1))) for name, mask in masks["s01"]],
        "s02": masks["s02"][2:],
        "s03": masks["s04"],
        "s04": masks["s03"],
        "s05": [("dust", mask) for _, mask in masks["s05"]],
        "s06": [*masks["s06"], ("cell", np.pad(np.ones((2, SIDE), bool), ((0, SIDE - 2), (0, 0))))],
    }
    for key, truth in scenes.items():
        write_sample(folder / "src", key, Truth(truth.image, changed.get(key, truth.masks)))
        save_image(folder / "right" / f"{key}.png", np.uint8(truth.image[..., 0] > 127))
    maskrecords.build(folder / "src", folder / "out", workers=0, folds=2)
    return folder


def assert_finds_them(table):
    found = table.head(6).set_index("key")
    assert found["problem"].to_dict() == {
        "s01": "shifted mask",
        "s02": "missing object",
        "s03": "swapped mask",
        "s04": "swapped mask",
        "s05": "wrong class",
        "s06": "extra label",
    }
    assert "moved 3 up and 2 right" in found["detail"]["s01"]
    assert found["detail"]["s03"] == "The labels fit the image of s04."
    assert "'dust' looks like 'cell'" in found["detail"]["s05"]
    assert (len(table), set(table["problem"][6:])) == (16, {""})


def test_a_model_for_each_fold_finds_each_kind_of_fault(spoiled, cli):
    out = spoiled / "out"
    models = [
        export_formula(out, spoiled / f"model{fold}", brightness(3), fold=fold) for fold in (0, 1)
    ]
    folds = maskrecords.open_dataset(out).table().set_index("key")["fold"]

    both = maskrecords.find_suspects(models, out)
    one = cli("suspects", models[1], out, "--json")

    assert_finds_them(both.table)
    assert both.table["model"].tolist() == [str(models[n]) for n in folds[both.table["key"]]]
    assert {row["key"] for row in one.json["table"]} == set(folds.index[folds == 1])
    assert f"{(folds == 0).sum()} of 16 samples cannot be judged" in one.err
    with pytest.raises(maskrecords.UsageError, match="Train a model with each --fold"):
        maskrecords.find_suspects(models[1], out, keys=folds.index[folds == 0])


def test_a_data_set_without_folds_is_told_to_make_some(spoiled, tmp_path):
    maskrecords.build(spoiled / "src", out := tmp_path / "out", workers=0)
    model = export_formula(out, tmp_path / "model", brightness(3))
    with pytest.raises(maskrecords.UsageError, match="Build with --folds 5, train a model"):
        maskrecords.find_suspects(model, out, split="train")


def test_label_images_can_judge_too(spoiled):
    assert_finds_them(maskrecords.find_suspects(spoiled / "right", spoiled / "out").table)


def test_an_unsure_model_raises_less_suspicion(spoiled):
    def suspicion(sureness):
        def network(images):
            return np.sign(images[..., :1] - 127.5) * [-sureness, sureness, 0]

        table = maskrecords.find_suspects(network, spoiled / "out", normalize="none").table
        return table.set_index("key")["suspicion"]["s02"]

    assert suspicion(0.1) < 0.01
    assert suspicion(20) == pytest.approx(2 / 5, abs=0.02)


def test_a_wrong_whole_image_label_is_found(lesson):
    def network(images):
        return 9 * images.mean(axis=(1, 2))[:, [2, 0]]

    table = maskrecords.find_suspects(network, lesson("classify", shuffled=True)).table

    suspects = table[table["suspicion"] > 0]
    assert 16 < len(suspects) < 48
    assert (set(suspects["split"]), set(suspects["problem"])) == ({"train"}, {"wrong class"})
