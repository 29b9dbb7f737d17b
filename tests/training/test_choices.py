"""Training and scoring on chosen splits, keys, classes and folds."""

import json
import shutil

import keras
import numpy as np
import pytest

import maskrecords
from maskrecords.ops.graph import TransformGraph
from maskrecords.serving.exported import ExportedModel
from maskrecords.training import assembly
from maskrecords.training.planning import plan_training
from maskrecords.training.warm_start import warm_start
from tests.support.lessons import scene
from tests.support.networks import brightness, export_formula
from tests.support.sources import Truth, write_sample, write_source

pytestmark = pytest.mark.slow

QUICK = {"model": "tests.support.networks:pointwise", "learning_rate": 0.05}


def keys_of(out, split=None, **choice):
    return [sample.key for sample in maskrecords.read_samples(out, split, **choice)]


@pytest.fixture(scope="module")
def folded(built, tmp_path_factory):
    out = tmp_path_factory.mktemp("folded") / "out"
    maskrecords.build(built.src, out, workers=0, folds=3)
    return out


@pytest.fixture(scope="module")
def chosen(built, folded, tmp_path_factory):
    """A model that was trained with every kind of choice, its result and its arguments."""
    model, keys = tmp_path_factory.mktemp("chosen") / "model", list(built.truths)[:15]
    choice = {"fold": 1, "keys": keys, "sampling": np.arange(15) + 1}
    choice |= {"classes": {"dust": "thing", "cell": "thing"}, "epochs": 40, **QUICK}
    return model, maskrecords.train(folded, model, **choice), choice


def test_evaluate_repeats_the_scores_of_a_run_with_choices(folded, chosen, tmp_path):
    model, result, choice = chosen
    in_fold = [one.key for one in maskrecords.read_samples(folded) if one.fold == 1]

    scores = maskrecords.evaluate(model, shutil.copytree(folded, tmp_path / "moved"))

    assert result.per_class.keys() == {"background", "thing"}
    assert result.metrics["iou"] > 0.9
    assert (scores.metrics, scores.fold) == (result.metrics, 1)
    assert scores.samples == len(set(in_fold) & set(choice["keys"])) < len(in_fold)
    assert "s001" not in (model / "maskrecords.json").read_text()


def test_arguments_override_what_a_model_remembers(folded, chosen, tmp_path, caplog):
    model = shutil.copytree(chosen[0], tmp_path / "model")
    (model / "maskrecords-keys.json").unlink()
    with pytest.raises(maskrecords.DataError, match="give keys="):
        maskrecords.evaluate(model, folded)

    scores = maskrecords.evaluate(model, folded, keys=None, classes=None, fold=2)

    assert scores.samples == len(keys_of(folded, "eval", fold=2))
    assert scores.per_class["cell"]["iou"] == 0
    assert "held out fold 1" in caplog.text


def test_samples_that_a_later_build_moved_to_eval_are_pointed_out(folded, chosen, tmp_path, caplog):
    out = shutil.copytree(folded, tmp_path / "out")
    maskrecords.evaluate(chosen[0], out)
    assert "too high" not in caplog.text
    maskrecords.update(out, split_seed=5, workers=0)
    learned = set(keys_of(folded, "train", fold=1)) & set(chosen[2]["keys"])
    maskrecords.evaluate(chosen[0], out)
    assert f"trained on {len(learned & set(keys_of(out, 'eval', fold=1)))} of the" in caplog.text


def test_only_the_classes_hold_for_another_data_set(chosen, tmp_path):
    write_source(tmp_path / "src", 20, seed=1, classes=["thing"])
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0, splits="val=1")

    scores = maskrecords.evaluate(chosen[0], tmp_path / "out")

    assert (scores.samples, scores.fold) == (20, None)
    assert scores.per_class["thing"]["iou"] > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fold": None}, "fold 1, now the default"),
        ({"classes": {"dust": "thing"}}, "chosen classes"),
        ({"sampling": np.ones(15)}, "keys and weights"),
        ({"keys": None, "sampling": "balanced"}, "keys 15, now"),
        ({"split": "all"}, "splits the default, now"),
    ],
)
def test_a_resumed_run_must_keep_its_choices(folded, chosen, change, message):
    model, _, choice = chosen

    with pytest.raises(maskrecords.UsageError, match=message):
        maskrecords.train(folded, model, resume=True, **choice | change)


def test_batches_hold_the_chosen_samples_and_train_keys_leave_the_eval_split_whole(built, tmp_path):
    keys = keys_of(built.out, "train")[:3]
    options = {"size": 48, "normalize": "none", "batch_size": 4}
    plan = plan_training(built.out, tmp_path, keys=keys, sampling=[0, 1, 0], **options)

    train, held_out = (assembly.make_batches(plan, plan.description, s) for s in ("train", "eval"))

    (only,) = maskrecords.input_fn(built.out, keys=keys[1:2], **options)
    assert (next(iter(train))["semantic"].numpy() == only["semantic"].numpy()).all()
    assert sum(len(batch["image"]) for batch in held_out) == len(keys_of(built.out, "eval"))


def test_a_split_called_val_scores_the_model_unless_it_is_trained_on(built, tmp_path):
    maskrecords.build(built.src, tmp_path / "out", workers=0, splits="train=0.6,val=0.4")

    plain, both = (
        plan_training(tmp_path / "out", tmp_path, split=s) for s in ("train", "train,eval")
    )

    assert len(plain.held_out.index("eval")) == len(keys_of(tmp_path / "out", "val")) > 0
    assert (both.held_out, both.samples, both.data.splits) == (None, 20, ("train", "val"))


def test_the_anchor_fits_the_chosen_boxes(built, tmp_path):
    sample = next(s for s in maskrecords.read_samples(built.out, "train") if len(s.instances) == 1)
    (top, left, bottom, right), size = sample.instances[0].pixel_box, sample.image.shape[:2]

    plan = plan_training(built.out, tmp_path, task="detect", keys=[sample.key], size=size)

    assert plan.description.anchors[0] == pytest.approx((bottom - top, right - left))


def test_chosen_classes_keep_their_own_ids_with_another_graph(built, tmp_path):
    folder = maskrecords.open_dataset(built.out).transform_folder()
    plan = plan_training(built.out, tmp_path, classes=["dust"], transform=folder)

    model = assembly.describe(plan, TransformGraph(folder))

    assert model.classes == ("background", "dust")
    assert next(iter(assembly.make_batches(plan, model, "train")))["semantic"].numpy().max() == 1


def linear(channels):
    return keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(channels, 1)])


def test_a_warm_start_finds_each_class_by_its_name(built, tmp_path):
    earlier = export_formula(built.out, tmp_path / "earlier", linear(3), size=8)
    kernel, _ = ExportedModel(earlier).weights

    for classes, ids in [(["dust", "cell"], [0, 2, 1]), ({"dust": "dirt"}, [0, 2])]:
        network = linear(len(ids))
        warm_start(
            network, plan_training(built.out, tmp_path, classes=classes).description, earlier
        )
        np.testing.assert_array_equal(network.get_weights()[0], kernel[..., ids])


def test_a_model_without_choices_in_its_description_is_scored_as_before(built, tmp_path):
    model = export_formula(built.out, tmp_path, brightness(3, 2), size=16)
    fields = json.loads((model / "maskrecords.json").read_text())
    for name in ("choice", "dataset_analysis", "dataset_folds"):
        del fields[name]
    (model / "maskrecords.json").write_text(json.dumps(fields))

    assert maskrecords.evaluate(model, built.out).samples == len(keys_of(built.out, "eval"))


def test_known_classes_teach_a_class_that_most_images_leave_unlabelled(tmp_path, caplog):
    """Both parts show red and blue squares, and the larger one labels only the red ones."""
    rng = np.random.default_rng(0)
    for part, count, names in (("reds", 36, ["red"]), ("both", 12, ["red", "blue"])):
        for number in range(count):
            truth = scene(rng, pairs=3)
            masks = [pair for pair in truth.masks if pair[0] in names]
            split = "train" if number % 3 else "eval"
            write_sample(tmp_path / "src" / part / split, f"{number}", Truth(truth.image, masks))
        maskrecords.build(tmp_path / "src" / part, tmp_path / part, workers=0)
    out = tmp_path / "merged"
    maskrecords.merge([tmp_path / "reds", tmp_path / "both"], out)
    caplog.clear()

    known = maskrecords.train(out, tmp_path / "known", known_classes=True, epochs=25, **QUICK)
    assert "--known-classes" not in caplog.text
    plain = maskrecords.train(out, tmp_path / "plain", epochs=25, **QUICK)

    assert "the part 'reds' does not label 'blue'" in caplog.text
    assert known.per_class["blue"]["iou"] > 0.9
    assert plain.per_class["blue"]["iou"] < 0.5
    strict = maskrecords.evaluate(tmp_path / "known", out, known_classes=False)
    assert strict.per_class["blue"]["iou"] < 0.5
