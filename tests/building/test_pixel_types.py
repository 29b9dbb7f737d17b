import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import maskrecords
from maskrecords.building import pixel_format
from maskrecords.decoding.pixel_types import cast_exactly
from maskrecords.errors import DataError
from tests.support.arrays import decode, geotiff, nifti, npy, scan, tiff, volume_in
from tests.support.surveys import PHOTO, SHAPE, block, write

RAMP = np.arange(np.prod(SHAPE)).reshape(SHAPE)


def build(src, **options):
    out = src.parent / "out"
    result = maskrecords.build(src, out, workers=0, **{"splits": "train=1"} | options)
    return result, {sample.key: sample for sample in maskrecords.read_samples(out)}


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([(RAMP - 90).astype("i1")], "int16"),
        ([RAMP.astype("i2"), RAMP.astype("f4")], "uint16"),
        ([(RAMP - 90).astype(">i2"), (RAMP * 300).astype("u2")], "int32"),
        ([RAMP * 2**20], "int32"),
        ([RAMP * 2**40], "float64"),
        ([(RAMP / 7).astype("f2"), (-RAMP).astype("i2")], "float32"),
        ([RAMP / 7, (RAMP / 7).astype("f4")], "float64"),
    ],
)
def test_the_type_of_a_data_set_holds_every_value(tmp_path, values, dtype):
    samples, _ = decode(write(tmp_path, {f"{n}.npy": npy(one) for n, one in enumerate(values)}))
    for number, expected in enumerate(values):
        assert samples[str(number)].image.dtype == dtype
        assert samples[str(number)].image[..., 0].tolist() == expected.tolist()


@given(
    st.one_of(st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False)),
    st.sampled_from(["uint16", "int16", "int32", "float32", "float64"]),
)
def test_a_cast_is_made_only_if_it_is_exact(number, dtype):
    if (cast := cast_exactly(np.array([number]), dtype)) is not None:
        assert cast.item() == number
    else:
        assert not (0 <= number <= 255 and number % 1 == 0)


def test_eight_bits_among_fractions_are_asked_about(tmp_path):
    src = write(tmp_path, {"a.png": PHOTO[..., 0], "b.tif": tiff(RAMP / 7)})
    with pytest.raises(DataError, match="--dtype float32"):
        decode(src)

    samples, _ = decode(src, dtype="float32")
    assert_array_equal(samples["a"].image[..., 0], PHOTO[..., 0])
    assert samples["b"].tallies == {"images whose values were rounded to float32": 1}
    assert list(decode(src, depth=8)[1]) == ["b.tif"]


@pytest.mark.parametrize(("highest", "is_dim"), [(255, True), (4095, True), (4096, False)])
def test_images_that_eight_bits_leave_nearly_black_are_counted(tmp_path, highest, is_dim):
    src = write(tmp_path, {"a.png": block(value=highest, dtype=np.uint16)})
    tallies = decode(src, depth=8)[0]["a"].tallies
    assert any("nearly black" in tally for tally in tallies) == is_dim


def test_a_value_that_may_be_a_marker_is_rejected_with_the_flag_that_reads_it(tmp_path):
    values = np.where(block(), np.finfo("f4").min, RAMP / 7).astype("f4")
    src = write(tmp_path, {"a.tif": tiff(values)})
    marker = decode(src)[1]["a.tif"].partition("--no-data=")[2].split()[0].rstrip(".")
    assert_array_equal(decode(src, no_data=marker)[0]["a"].ignore_mask(), block() > 0)


@pytest.mark.slow
def test_a_wrong_guess_of_the_type_is_corrected_in_a_build_and_in_an_update(tmp_path, monkeypatch):
    monkeypatch.setattr(pixel_format, "_PROBED_IMAGES", 0)
    values = {"a": (RAMP - 90).astype("i2")}
    for dtype in ("int16", "float32"):
        result, samples = build(
            write(tmp_path / "src", {f"{k}.tif": tiff(v) for k, v in values.items()})
        )
        assert (result.dtype, result.rejected) == (dtype, 0)
        for key, expected in values.items():
            assert_array_equal(samples[key].image[..., 0], expected)
        values["b"] = (RAMP / 7).astype("f4")


@pytest.mark.slow
def test_missing_pixels_are_kept_ignored_and_left_out_of_the_statistics(tmp_path, cli):
    bands = np.random.default_rng(0).normal(0.3, 0.1, (3, *SHAPE, 13)).astype("f4")
    bands[0, block(1) > 0], bands[1, block(2) > 0, 4], bands[2] = -9999, np.nan, np.nan
    files = {f"images/{n}.tif": geotiff(one, -9999) for n, one in enumerate(bands)}
    src = write(tmp_path / "src", files | {f"masks/{n}.png": block() for n in range(3)})
    result, samples = build(src)

    assert (result.channels, result.dtype, result.no_data) == (13, "float32", -9999)
    missing = (np.isnan(bands) | (bands == -9999)).any(axis=-1)
    for key, sample in samples.items():
        stored = np.moveaxis(tifffile.imread(src / f"images/{key}.tif"), 0, 2)
        assert_array_equal(sample.image, stored, strict=True)
        assert_array_equal(sample.ignore_mask(), missing[int(key)])
    statistics = maskrecords.open_dataset(tmp_path / "out").manifest.statistics
    assert_allclose(statistics.mean, bands[~missing].mean(axis=0, dtype=float), 1e-6)
    assert_allclose(statistics.deviation, bands[~missing].std(axis=0, dtype=float), 1e-5)

    assert cli("report", tmp_path / "out", tmp_path / "report").status == 0
    assert "13 channels of float32" in (tmp_path / "report/index.html").read_text()
    maskrecords.export(tmp_path / "out", tmp_path / "export", format="folders")
    for key, sample in decode(tmp_path / "export")[0].items():
        assert_array_equal(sample.image, samples[key].image, strict=True)
        assert sample.no_data == -9999


@pytest.mark.slow
def test_volumes_stay_in_one_split_give_windows_and_update_one_by_one(tmp_path):
    scans = {f"v{n}": scan(n) for n in range(6)}
    files = {f"images/{key}.nii.gz": nifti(image) for key, (image, _) in scans.items()}
    files |= {f"masks/{key}.nii.gz": nifti(mask) for key, (_, mask) in scans.items()}
    src = write(tmp_path / "src", files)
    result, samples = build(src, splits="train=0.5,eval=0.5")

    assert result.samples == 36
    assert len(result.splits) == 2
    assert len({(sample.group, sample.split) for sample in samples.values()}) == 6
    arguments = {"window": 3, "shift": 1, "batch_size": 1, "normalize": "none"}
    windows = list(maskrecords.input_fn(tmp_path / "out", targets=("key", "semantic"), **arguments))
    assert len(windows) == 4 * result.splits["train"] // 6
    for window in windows:
        key, _, first = window["key"].numpy()[0, 0].decode().partition("@z")
        image, mask = (part[int(first) :][:3] for part in scans[key])
        assert_array_equal(window["image"][0, ..., 0], image, strict=True)
        assert_array_equal(window["semantic"][0], mask)

    write(src, {"images/v0.nii.gz": nifti(scans["v1"][0])})
    result, samples = build(src, splits="train=0.5,eval=0.5")
    assert result.decoded == 1
    assert_array_equal(volume_in(samples, "v0")[0][..., 0], scans["v1"][0])
