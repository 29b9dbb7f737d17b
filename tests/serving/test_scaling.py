"""Each way to scale pixels, against NumPy in training and against training in serving."""

import nibabel
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import maskrecords
from maskrecords import ops
from maskrecords.decoding.limits import Limits
from maskrecords.errors import UsageError
from maskrecords.ops import no_data
from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.scaling import Scaler
from maskrecords.predicting import inputs as prediction_inputs
from maskrecords.samples.normalization import Normalization
from maskrecords.samples.resizing import scale_image
from maskrecords.serving.views import Views
from maskrecords.sources.entry import FileReader
from maskrecords.training.planning import plan_training
from tests.support.arrays import geotiff, nifti, scan
from tests.support.surveys import block, write

pytestmark = pytest.mark.slow

BANDS = np.random.default_rng(0).normal([5, 50], [1, 20], (3, 12, 16, 2)).astype("f4")
BANDS[0, block(1) > 0], BANDS[1, block(2) > 0, 1] = -9999, np.nan
MISSING = (np.isnan(BANDS) | (BANDS == -9999)).any(axis=-1)
KNOWN = np.where(MISSING[..., None], np.nan, BANDS)
LOW, HIGH = np.nanpercentile(KNOWN, [2, 90], axis=(1, 2), keepdims=True)
EXPECTED = {
    "standard": (BANDS - np.nanmean(KNOWN, (0, 1, 2))) / np.nanstd(KNOWN, (0, 1, 2)),
    "mean=4:40,deviation=2": (BANDS - [4, 40]) / 2,
    "window=4:44": (BANDS.clip(4, 44) - 4) / 40,
    "percentiles=2:90": ((BANDS - LOW) / (HIGH - LOW)).clip(0, 1),
}


def build(folder, **options):
    files = {f"images/{n}.tif": geotiff(one, -9999) for n, one in enumerate(BANDS)}
    src = write(folder / "src", files | {f"masks/{n}.png": block() for n in range(3)})
    maskrecords.build(src, folder / "out", workers=0, splits="train=1", **options)
    return folder / "out"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bands"))


def first(out, **options):
    return next(iter(maskrecords.input_fn(out, targets="weights", **options)))


@pytest.mark.parametrize("normalize", EXPECTED)
def test_missing_pixels_become_zero_with_no_weight_and_the_rest_is_scaled(out, normalize):
    batch = first(out, normalize=normalize)
    assert_allclose(batch["image"], np.where(MISSING[..., None], 0, EXPECTED[normalize]), atol=1e-4)
    assert_array_equal(batch["weights"], ~MISSING)


def test_stored_values_can_be_scaled_inside_a_model(out):
    stored = first(out, normalize="none")["image"]
    assert_array_equal(stored, BANDS, strict=True)
    assert_allclose(ops.Standardize(out)(stored), first(out)["image"], atol=1e-5)


def test_imagenet_takes_torchvisions_numbers(built):
    arguments = {"size": 32, "split": "all"}
    unit, scaled = (
        first(built.out, normalize=n, **arguments)["image"] for n in ("unit", "imagenet")
    )
    assert_allclose(scaled, (unit - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], atol=1e-5)


@pytest.mark.parametrize(
    ("normalize", "advice"),
    [
        ("unit", "window="),
        ("imagenet", "mean=M"),
        ("mean=1:2:3,deviation=1", "each of 2"),
        ("window=5:1", "lower number first"),
        ("percentiles=0.01:0.99", "from 0 to 100"),
        ("zscore", "expected standard"),
    ],
)
def test_a_scaling_that_does_not_suit_is_refused(out, normalize, advice):
    with pytest.raises(UsageError, match=advice):
        first(out, normalize=normalize)


def test_a_scaling_may_be_a_dict():
    assert str(Normalization.parse({"mean": [1, 2], "std": 3})) == "mean=1.0:2.0,deviation=3.0"


@pytest.mark.parametrize("shape", [(5, 7), (30, 21)])
def test_missing_pixels_blend_into_no_others(shape):
    for image in BANDS:
        ours = scale_image(image, shape, -9999)
        assert_allclose(
            no_data.resample(tf.constant(image), tf.constant(shape, tf.int64), -9999),
            ours,
            1e-4,
            1e-4,
        )
        known = ours[(ours != -9999).all(axis=-1) & ~np.isnan(ours).any(axis=-1)]
        assert np.nanmin(KNOWN) <= known.min()
        assert known.max() <= np.nanmax(KNOWN)


def test_augmentation_moves_missing_pixels_and_changes_none(out):
    def upside_down(image, mask, seed):
        return image[::-1] + 0.25, mask[::-1]

    augment = maskrecords.Augment(contrast=0.5, function=upside_down)
    batch = first(out, augment=augment, normalize="none")
    assert_array_equal(batch["image"][..., 0] == -9999, MISSING[:, ::-1])
    assert_array_equal(batch["weights"], ~MISSING[:, ::-1])
    assert np.abs(batch["image"].numpy()[~MISSING[:, ::-1]]).max() < 200


@pytest.mark.parametrize("building", [{}, {"size": 10}])
def test_a_served_image_is_scaled_as_in_training(out, tmp_path, building):
    out = build(tmp_path, **building) if building else out
    graph = TransformGraph(maskrecords.open_dataset(out).transform_folder())
    for normalize in EXPECTED:
        model = plan_training(out, tmp_path / "model", size=8, normalize=normalize).description
        scaler = Scaler(model.normalize, model.pixels, graph)
        for image, trained in zip(
            BANDS, first(out, size=8, normalize=normalize)["image"], strict=True
        ):
            views = Views(
                tf.constant(image),
                model.geometry,
                scaler,
                covers=True,
                is_built_to_size=model.is_built_to_size,
            )
            (seen,) = views.pixels(tf.range(views.count))
            assert_allclose(scaler.scale(seen), trained, atol=1e-4)


def iou(predicted, truth):
    return (predicted & truth).sum() / (predicted | truth).sum()


def test_a_signed_volume_goes_from_build_to_predict(tmp_path):
    files = {"dataset.json": {"labels": {"background": 0, "organ": 1}}}
    for n in range(5):
        image, mask = scan(n, (6, 16, 24))
        part = "Tr" if n else "Ts"
        files |= {f"images{part}/v{n}_000{c}.nii.gz": nifti(image - c) for c in (0, 1)}
        files[f"labels{part}/v{n}.nii.gz"] = nifti(mask)
    src, out, model = write(tmp_path / "src", files), tmp_path / "out", tmp_path / "model"
    maskrecords.build(src, out, workers=0)
    maskrecords.train(out, model, normalize="window=-160:240", width=4, epochs=25)
    result = maskrecords.predict(model, src / "imagesTs", tmp_path / "found")

    (paths,) = result.files.values()
    assert paths == [str(tmp_path / f"found/v0@z000{z}.png") for z in range(6)]
    truth = nibabel.load(src / "labelsTs/v0.nii.gz").get_fdata().T > 0
    assert iou(np.array([np.asarray(Image.open(path)) for path in paths]) > 0, truth) > 0.8
    alone = maskrecords.predict(model, src / "imagesTs/v0_0000.nii.gz", tmp_path / "other")
    assert "of all: _0000 to _0001" in alone.rejections[0]["reason"]


def test_predict_joins_a_cases_files_by_their_names_and_rounds_a_resampled_scan(tmp_path):
    image, mask = scan(0)
    volumes = {"t2": image, "t1": -image, "seg": mask}
    files = {f"p{n}/p{n}-{end}.nii.gz": nifti(v) for end, v in volumes.items() for n in range(2)}
    maskrecords.build(write(tmp_path / "src", files), tmp_path / "out", workers=0, size=16)
    model = plan_training(tmp_path / "out", tmp_path / "model").description
    write(tmp_path / "new", {"q/t2.nii.gz": nifti(image + 0.2), "q/t1.nii.gz": nifti(-image)})

    paths = [str(path) for path in (tmp_path / "new/q").iterdir()]
    (joined,) = prediction_inputs.channel_files(paths, model).values()
    slices = prediction_inputs.read_slices(joined, FileReader("", Limits()), model)
    np.testing.assert_array_equal([one.pixels for one in slices], np.stack([-image, image], -1))
    assert prediction_inputs.case_name("q/t1", model) == "q"


def test_a_geotiff_of_thirteen_bands_goes_from_build_to_predict(tmp_path):
    rng, files, masks = np.random.default_rng(0), {}, scan(0, (14, 16, 24))[1][1:]
    for n, mask in enumerate(masks):
        bands = (rng.normal(0.1, 0.01, (16, 24, 13)) + 0.2 * mask[..., None]).astype("f4")
        bands[:2], bands[:, -1] = np.nan, -9999
        files |= {f"images/{n}.tif": geotiff(bands, -9999), f"masks/{n}.png": mask}
    src, out, model = write(tmp_path / "src", files), tmp_path / "out", tmp_path / "model"
    maskrecords.build(src, out, workers=0)
    result = maskrecords.train(out, model, normalize="percentiles", width=4, epochs=40)
    maskrecords.predict(model, src / "images/3.tif", tmp_path / "found")

    assert result.metrics["iou"] > 0.8
    assert (
        iou(np.asarray(Image.open(tmp_path / "found/3.png"))[2:, :-1] > 0, masks[3, 2:, :-1] > 0)
        > 0.8
    )
    saved = tf.saved_model.load(str(model))
    with pytest.raises(tf.errors.InvalidArgumentError, match="to the signature arrays"):
        saved.signatures["serving_default"](images=tf.io.read_file(str(src / "masks/3.png"))[None])
