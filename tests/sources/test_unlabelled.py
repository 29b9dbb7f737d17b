"""An image without labels shows no object only where the source or an option says so."""

import numpy as np
import pytest

import maskrecords
from tests.support.sources import write_source
from tests.support.surveys import PHOTO, block, last_of, read, write

BOX = "0 .5 .5 .5 .5"
YOLO = {"images/train/a.png": PHOTO, "labels/train/a.txt": BOX, "images/train/b.png": PHOTO}


def unknown(reading):
    return {key: entry.split for key, entry in reading.entries.items() if not entry.is_labelled}


def test_yolo_s_negatives_lie_in_a_split_that_has_labels(tmp_path):
    write(
        tmp_path,
        YOLO | {"images/test/c.png": PHOTO, "data.yaml": "train: images/train\nnames: [x]"},
    )
    first = read(tmp_path)
    assert unknown(first) == {"test/c": "test"}
    assert unknown(read(tmp_path, unlabelled="empty")) == {}
    assert unknown(read(tmp_path, unlabelled="keep")).keys() == {"train/b", "test/c"}

    write(tmp_path, {"labels/train/b_.txt": BOX})
    assert unknown(read(tmp_path)).keys() == {"train/b", "test/c"}
    assert unknown(read(tmp_path, last_of(first))).keys() == {"test/c"}


def test_coco_s_negatives_are_listed_in_a_file_that_annotates_others(tmp_path):
    def document(names, annotations):
        images = [{"id": name, "file_name": f"{name}.png"} for name in names]
        return {"images": images, "annotations": annotations, "categories": []}

    files = {f"{name}.png": PHOTO for name in "abc"} | {"test.json": document("c", [])}
    files["train.json"] = document("ab", [{"image_id": "a", "bbox": [1, 1, 2, 2]}])
    assert unknown(read(write(tmp_path, files))) == {"c": "test"}


def test_a_table_of_run_lengths_with_no_mask_holds_no_negatives(tmp_path):
    files = {
        "a.png": PHOTO,
        "b.png": PHOTO,
        "c.png": PHOTO,
        "test.csv": "ImageId,EncodedPixels\nc,",
    }
    files["train.csv"] = "ImageId,EncodedPixels\na,1 2\nb,"
    assert unknown(read(write(tmp_path, files), unlabelled="keep")) == {"c": "test"}


def test_images_that_parallel_folders_skip_can_be_kept(tmp_path):
    write(tmp_path, {"images/a.png": PHOTO, "images/b.png": PHOTO, "masks/a.png": block()})
    assert unknown(read(tmp_path, unlabelled="keep")) == {"b": None}


@pytest.fixture(scope="module")
def kaggle(tmp_path_factory):
    """Ten labelled samples, of which two are empty, and some without labels beside them."""
    folder = tmp_path_factory.mktemp("kaggle")
    write_source(folder / "src/train", 10, shapes=[(12, 16)])
    write(
        folder / "src",
        {f"{home}/{n}/images/{n}.png": PHOTO for home in ("test", "more") for n in range(3)},
    )
    result = maskrecords.build(
        folder / "src", folder / "out", splits="train=0.6,eval=0.4", workers=0
    )
    return folder / "out", result


@pytest.mark.slow
def test_unlabelled_samples_are_not_hashed_or_counted_in_the_statistics(kaggle):
    out, result = kaggle
    samples = list(maskrecords.read_samples(out))
    for sample in samples:
        home = sample.key.partition("/")[0]
        assert sample.is_labelled == (home == "train")
        assert (
            sample.split
            in {"train": ("train", "eval"), "test": ("test",), "more": ("unlabelled",)}[home]
        )
    assert "Kept 6 images as not labelled" in "\n".join(result.notes)
    pixels = np.stack([sample.image for sample in samples if sample.split == "train"])
    mean = maskrecords.open_dataset(out).manifest.statistics.mean
    np.testing.assert_allclose(mean, pixels.mean(axis=(0, 1, 2)), rtol=1e-5)


@pytest.mark.slow
def test_unlabelled_samples_are_never_learned(kaggle):
    out, _ = kaggle
    [batch] = maskrecords.input_fn(out, "all", targets=("key", "weights"))
    weights = dict(
        zip(batch["key"].numpy(), batch["weights"].numpy().mean(axis=(1, 2)), strict=True)
    )
    assert weights == {key: float(key.startswith(b"train")) for key in weights}
    [(_, _, supervised)] = maskrecords.input_fn(
        out, "test", targets="num_instances", as_supervised=True
    )
    assert supervised.numpy().tolist() == [0] * 3
    batch = next(
        iter(maskrecords.input_fn(out, "all", targets="key", training=True, batch_size=40))
    )
    assert {key[:5] for key in batch["key"].numpy()} == {b"train"}
    with pytest.raises(maskrecords.UsageError, match="labels are not known"):
        maskrecords.input_fn(out, "test", training=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["coco", "folders"])
def test_an_export_keeps_unlabelled_and_empty_samples_apart(kaggle, tmp_path, kind):
    out, _ = kaggle
    assert any(
        "labels are not known" in note
        for note in maskrecords.export(out, tmp_path, format=kind).notes
    )
    expected = {s.key: s.split for s in maskrecords.read_samples(out) if not s.is_labelled}
    assert unknown(read(tmp_path)) == expected
