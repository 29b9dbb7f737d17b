import pickle
import sys

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from maskrecords.errors import DataError, MaskRecordsError, UsageError
from tests.support import arrays
from tests.support.arrays import (
    AFFINE,
    assert_is_the_scan,
    decode,
    dicom,
    nifti,
    npy,
    saved,
    scan,
    tiff,
    union_of,
    volume_in,
)
from tests.support.surveys import PHOTO, SHAPE, block, ids, read, write

IMAGE, MASK = scan(0)
FORMS = {
    "nii.gz": nifti,
    "npy": npy,
    "npz": lambda array: arrays.saved(np.savez_compressed, array),
    "tif": tiff,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_volume_becomes_slices_of_one_group(tmp_path, form):
    files = {f"images/a.{form}": FORMS[form](IMAGE), f"masks/a.{form}": FORMS[form](MASK)}
    samples, rejected = decode(write(tmp_path, files))

    assert not rejected
    assert list(samples) == [f"a@z000{z}" for z in range(6)]
    assert {sample.group for sample in samples.values()} == {"a"}
    assert_is_the_scan(samples)


@pytest.mark.parametrize("axis", range(3))
def test_a_flag_picks_the_axis_of_image_and_mask(tmp_path, axis):
    src = write(tmp_path, {"images/a.nii.gz": nifti(IMAGE), "masks/a.nii.gz": nifti(MASK)})
    image, mask = volume_in(decode(src, slice_axis=axis)[0], "a")

    for found, name in ((image[..., 0], "images"), (mask, "masks")):
        voxels = nibabel.load(src / name / "a.nii.gz").get_fdata()
        assert_array_equal(found, np.moveaxis(voxels, axis, 0).swapaxes(1, 2))


def test_a_mask_that_is_stored_the_other_way_round_is_laid_over_its_image(tmp_path):
    turned = nibabel.Nifti1Image(MASK.T, AFFINE).as_reoriented([[2, -1], [0, -1], [1, 1]])
    files = {"images/a.nii.gz": nifti(IMAGE), "masks/a.nii": turned.to_bytes()}
    assert_is_the_scan(decode(write(tmp_path, files))[0])


def test_a_mask_that_lies_elsewhere_is_warned_of_or_rejected(tmp_path):
    moved = AFFINE + np.eye(4, k=3) * 50
    files = {f"images/{name}.nii.gz": nifti(IMAGE) for name in "ab"}
    files |= {
        "masks/a.nii.gz": nifti(MASK, moved),
        "masks/b.nii.gz": nifti(MASK, moved * [-1, 1, 1, 1]),
    }
    samples, rejected = decode(write(tmp_path, files))

    assert "voxel for voxel" in samples["a@z0000"].warnings[0]
    assert "axes point another way" in rejected["masks/b.nii.gz"]


def test_nifti_values_are_scaled_as_nibabel_scales_them(tmp_path):
    volume = nibabel.Nifti1Image(IMAGE.T / 7, AFFINE, dtype=np.int16)
    src = write(tmp_path, {"a.nii": volume.to_bytes()})
    assert_array_equal(
        volume_in(decode(src)[0], "a")[0][..., 0].T, nibabel.load(src / "a.nii").get_fdata()
    )


@pytest.mark.parametrize(
    ("mask", "reason"),
    [(MASK[0], "labels for each of its 20 slices"), (MASK, "expected 20 slices")],
)
def test_a_mask_must_have_the_slices_of_its_image(tmp_path, mask, reason):
    files = {"images/a.npy": npy(scan(0, (20, 12, 20))[0][..., :17]), "masks/a.npy": npy(mask)}
    assert reason in "".join(decode(write(tmp_path, files), slice_axis=0)[1].values())


def test_the_labels_say_whether_a_few_planes_are_channels(tmp_path):
    planes = IMAGE[:3].astype(np.float32)
    files = {f"images/{name}.npy": npy(planes) for name in "ab"}
    src = write(tmp_path, files | {"masks/a.npy": npy(MASK[1]), "masks/b.npy": npy(MASK[:3])})
    samples, rejected = decode(src)

    assert_array_equal(samples["a"].image, np.moveaxis(planes, 0, 2), strict=True)
    assert "--channel-axis 0 or --slice-axis 0" in rejected["images/b.npy"]
    assert_array_equal(volume_in(decode(src, slice_axis=0)[0], "b")[1], MASK[:3])


def test_an_archive_may_hold_an_image_and_its_mask(tmp_path):
    files = {"train/a.npz": arrays.saved(np.savez, image=IMAGE, label=MASK.astype(float))}
    samples, _ = decode(write(tmp_path, files))
    assert_is_the_scan(samples, "train/a")
    assert samples["train/a@z0000"].split == "train"


def test_arrays_beside_ordinary_images_are_read_only_when_they_are_named(tmp_path):
    files = {"images/a.png": PHOTO, "masks/a.png": block(), "depth/a.npy": npy(IMAGE[0])}
    src = write(tmp_path, files)

    with pytest.raises(MaskRecordsError, match="NumPy arrays"):
        read(src)
    assert read(src, allow_unused="*.npy").images == {"images/a.png"}
    assert read(src, images="depth", masks="masks").images == {"depth/a.npy"}


def test_missing_pixels_of_a_mask_are_ignored(tmp_path):
    values = ids(1, 7, dtype=np.float32)
    files = {
        "masks/a.tif": tiff(values, 7),
        "masks/b.npy": npy(np.where(values == 7, np.nan, values)),
    }
    reading = read(write(tmp_path, files | {"images/a.png": PHOTO, "images/b.png": PHOTO}))

    assert reading.areas == dict.fromkeys("ab", [("object", 6)])  # noqa: RUF024
    assert reading.ignored("a") == reading.ignored("b") == 9


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_cellposes_pickle_gives_its_masks_and_runs_no_code(tmp_path):
    content = {"masks": ids(1, 2, dtype=np.uint16), "trap": Trap(tmp_path / "ran")}
    src = write(tmp_path / "src", {"a.tif": PHOTO, "a_seg.npy": npy(content)})
    reading = read(src)

    assert reading.survey.layout == "cellpose"
    assert reading.areas == {"a": [("object", 6), ("object", 9)]}
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(content))["trap"].close()
    assert (tmp_path / "ran").exists()


def test_cellposes_other_files_are_left_and_two_forms_of_masks_are_asked_about(tmp_path):
    files = {"a.tif": PHOTO, "a_cp_masks.png": ids(1, 2), "a_cp_outlines.txt": "1,2,3,4"}
    src = write(tmp_path, files | {"a_flows.tif": PHOTO, "a_cp_output.png": PHOTO})
    assert read(src).areas == {"a": [("object", 6), ("object", 9)]}

    write(src, {"a_seg.npy": npy({"masks": ids(1)})})
    with pytest.raises(UsageError, match=r"--masks '\*\*/\*_seg.npy'"):
        read(src)
    assert read(src, masks="**/*_seg.npy").areas == {"a": [("object", 6)]}


def nnunet(labels, **files):
    return {
        "dataset.json": {"channel_names": {"0": "T1", "1": "T2"}, "labels": labels},
        "imagesTr/a_0000.nii.gz": nifti(IMAGE),
        "imagesTr/a_0001.nii.gz": nifti(-IMAGE),
        "labelsTr/a.nii.gz": nifti(MASK),
    } | files


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "core": 1, "rim": 2},
        {"0": "background", "1": "core", "2": "rim"},
        {"background": 0, "rim": [1, 2], "core": [1]},
    ],
)
def test_nnunets_channel_files_are_one_image(tmp_path, labels):
    others = {f"imagesTs/b_000{n}.nii.gz": nifti(IMAGE) for n in (0, 1)}
    samples, rejected = decode(write(tmp_path, nnunet(labels, **others)))
    image, mask = volume_in(samples, "a")

    assert not rejected
    assert_array_equal(image, np.stack([IMAGE, -IMAGE], -1), strict=True)
    assert_array_equal(mask, MASK)
    assert read(tmp_path).classes == ["core", "rim"]
    assert (samples["test/b@z0000"].split, samples["test/b@z0000"].is_labelled) == ("test", False)


@pytest.mark.parametrize(
    "others",
    [
        {"train.txt": "a", "val.txt": "b"}
        | {f"imagesTr/b_000{n}.nii.gz": nifti(IMAGE) for n in (0, 1)}
        | {"labelsTr/b.nii.gz": nifti(MASK)},
        {f"imagesVa/b_000{n}.nii.gz": nifti(IMAGE) for n in (0, 1)}
        | {"labelsVa/b.nii.gz": nifti(MASK)},
    ],
)
def test_nnunets_own_splits_are_kept(tmp_path, others):
    reading = read(write(tmp_path, nnunet({"background": 0, "x": 1}, **others)))
    assert {key[-1]: split for key, split in reading.splits.items()} == {"a": "train", "b": "eval"}


def test_itk_snaps_clear_label_is_the_background(tmp_path):
    table = '# ITK-SnAP\n 0  0 0 0  0 0 0 "Clear Label"\n 1  255 0 0  1 1 1 "left kidney"'
    files = {"images/a.nii.gz": nifti(IMAGE), "masks/a.nii.gz": nifti(MASK), "snap.txt": table}
    assert read(write(tmp_path, files), classes="snap.txt").classes == ["left kidney"]


def test_a_case_that_lacks_a_channel_is_rejected(tmp_path):
    others = {"imagesTr/b_0000.nii.gz": nifti(IMAGE), "labelsTr/b.nii.gz": nifti(MASK)}
    rejected = read(write(tmp_path, nnunet({"background": 0, "x": 1}, **others))).rejected
    assert "from 0000 to 0001" in rejected["imagesTr/b_0000.nii.gz"]


def test_the_decathlons_files_hold_all_channels(tmp_path):
    both = np.stack([IMAGE, -IMAGE], -1)
    files = {"imagesTr/a_0007.nii.gz": nifti(both), "labelsTr/a_0007.nii.gz": nifti(MASK)}
    files["dataset.json"] = {"modality": {"0": "a", "1": "b"}, "labels": {"0": "bg", "1": "x"}}
    assert_array_equal(volume_in(decode(write(tmp_path, files))[0], "a_0007")[0], both)


def series(folder, number=1, name="{}.dcm"):
    """The files' names are in another order than their slices."""
    stored = (IMAGE + 1024).astype(np.uint16)
    return {
        f"{folder}/{name.format(5 * z % 6)}": dicom(
            plane, number, z, RescaleIntercept=-1024, RescaleSlope=1
        )
        for z, plane in enumerate(stored)
    }


@pytest.mark.parametrize("mask", ["masks/p1.nii.gz", "p1/seg.nii.gz", "p1_mask.nii.gz"])
@pytest.mark.parametrize("name", ["{}.dcm", "IM{}"])
def test_a_dicom_series_is_one_volume_in_its_own_units(tmp_path, mask, name):
    bottom_up = nibabel.Nifti1Image(MASK.T, AFFINE).as_reoriented([[0, 1], [1, -1], [2, 1]])
    files = series("p1/ct", 1, name) | series("p2/ct", 2, name)
    samples, rejected = decode(write(tmp_path, files | {mask: bottom_up.to_bytes()}))

    assert not rejected
    assert len(samples) == 6
    assert_is_the_scan(samples, "p1/ct")


def test_a_series_with_a_damaged_file_is_rejected_whole(tmp_path):
    files = series("p1") | series("p2", 2)
    files["p1/3.dcm"] = files["p1/3.dcm"][:100]
    samples, rejected = decode(write(tmp_path, files))
    assert list(rejected) == ["p1/3.dcm"]
    assert {sample.group for sample in samples.values()} == {"p2"}


def test_folders_above_series_are_labels_unless_they_are_named_like_patients(tmp_path):
    named = write(tmp_path / "a", series("covid/p1") | series("healthy/p2", 2))
    assert read(named).image_labels == {"covid/p1": "covid", "healthy/p2": "healthy"}
    numbered = write(tmp_path / "b", series("id01/ct") | series("id02/ct", 2))
    assert read(numbered).image_labels == {"id01/ct": None, "id02/ct": None}


def test_slices_with_masks_of_their_own_stay_with_their_series(tmp_path):
    files = series("images", 1, "a{}.dcm") | series("images", 2, "b{}.dcm")
    files |= {path.replace("images", "masks").replace("dcm", "png"): block() for path in files}
    groups = {key: entry.group for key, entry in read(write(tmp_path, files)).entries.items()}
    assert groups == {
        f"{n}{z}": f"1.2.{s}" for n, s in zip("ab", "12", strict=True) for z in range(6)
    }


def test_a_dicom_segmentation_is_refused_by_name(tmp_path):
    files = series("p1") | {"p1/seg.dcm": dicom(MASK[0], bits=8, Modality="SEG")}
    with pytest.raises(UsageError, match=r"a DICOM segmentation.*NIfTI"):
        read(write(tmp_path, files))
    assert list(read(tmp_path, allow_unused="seg.dcm").entries) == ["p1"]


def test_an_x_ray_whose_low_values_are_white_is_turned_over(tmp_path):
    stored = (IMAGE[0] + 1024).astype(np.uint16)
    files = {"images/a.dcm": dicom(stored, kind="MONOCHROME1"), "masks/a.png": block()}
    sample = decode(write(tmp_path, files))[0]["a"]
    assert_array_equal(sample.image[..., 0], 4095 - stored, strict=True)
    assert_array_equal(union_of(sample), block() > 0)


@pytest.mark.parametrize("form", [*FORMS, "dcm"])
def test_the_limits_and_damage_reject_a_file_of_each_format(tmp_path, form):
    data = dicom(IMAGE, bits=16) if form == "dcm" else FORMS[form](IMAGE)
    src = write(tmp_path, {f"a.{form}": data, f"b.{form}": data[: len(data) * 2 // 3]})
    options = {"layout": "images", "slice_axis": None if form == "nii.gz" else 0}

    assert list(read(src, **options).rejected) == [f"b.{form}"]
    too_few = read(src, **options, max_pixels=SHAPE[0] * SHAPE[1] + 1)
    assert "--max-pixels" in too_few.rejected[f"a.{form}"]


@pytest.mark.parametrize(
    ("module", "extra", "files"),
    [("nibabel", "nifti", {"a.nii.gz": nifti(IMAGE)}), ("pydicom", "dicom", series("p1"))],
)
def test_a_missing_library_gives_the_command_that_installs_it(
    tmp_path, monkeypatch, module, extra, files
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MaskRecordsError, match=rf"pip install 'maskrecords\[{extra}\]'"):
        read(write(tmp_path, files))


def test_a_format_that_is_not_read_is_named_with_a_way_out(tmp_path):
    with pytest.raises((DataError, UsageError), match=r"NRRD(.|\n)*\.nii\.gz"):
        read(write(tmp_path, {"a.png": PHOTO, "a.seg.nrrd": "NRRD0004"}))


def test_a_turned_mask_is_laid_over_an_image_that_has_a_blank_affine(tmp_path):
    turned = nibabel.Nifti1Image(MASK.T, np.eye(4)).as_reoriented([[0, -1], [1, -1], [2, 1]])
    files = {f"images/{name}.nii.gz": nifti(IMAGE, np.eye(4)) for name in "ab"}
    files |= {
        "masks/a.nii": turned.to_bytes(),
        "masks/b.nii.gz": nifti(MASK, np.diag([-1, -1, 1, 1])),
    }
    samples, _ = decode(write(tmp_path, files))
    for key in "ab":
        assert_is_the_scan(samples, key)


def test_a_cube_in_two_formats_is_rejected(tmp_path):
    files = {"images/a.nii.gz": nifti(IMAGE[:, :6, :6]), "masks/a.npy": npy(MASK[:, :6, :6])}
    assert "in one format" in decode(write(tmp_path, files))[1]["masks/a.npy"]


def test_a_mask_that_nibabel_has_scaled_keeps_its_values(tmp_path):
    scaled = nibabel.Nifti1Image(3.0 * MASK.T, AFFINE, dtype=np.int16).to_bytes()
    assert_is_the_scan(decode(write(tmp_path, {"a.nii.gz": nifti(IMAGE), "a_seg.nii": scaled}))[0])


@pytest.mark.parametrize("options", [{"imagej": True}, {}, {"metadata": None}, {"ome": True}])
def test_a_stack_that_is_cut_short_is_rejected(tmp_path, options):
    data = tiff(np.tile(IMAGE, (4, 1, 1)), **options)
    files = {f"{n}.tif": data[: len(data) * n // 10] for n in (3, 5, 7)}
    samples, rejected = decode(write(tmp_path, files), slice_axis=0, layout="images")
    assert (samples, rejected.keys()) == ({}, files.keys())


def test_a_geotiffs_mask_is_laid_over_it_or_warned_of(tmp_path):
    def placed(array, down, top):
        matrix = [10, 0, 0, 500, 0, down, 0, top, 0, 0, 0, 0, 0, 0, 0, 1]
        return saved(tifffile.imwrite, array, extratags=[(34264, "d", 16, matrix)])

    files = {f"images/{name}.tif": placed(IMAGE[1], -10, 120) for name in "ab"}
    files |= {"masks/a.tif": placed(MASK[1, ::-1], 10, 0), "masks/b.tif": placed(MASK[1], -10, 90)}
    samples, _ = decode(write(tmp_path, files))
    assert_array_equal(samples["a"].instances[0].to_mask(), MASK[1])
    assert (samples["a"].warnings, len(samples["b"].warnings)) == ((), 1)


def test_the_blocks_that_a_sparse_geotiff_leaves_out_are_missing(tmp_path):
    tiles = iter([np.ones((16, 16), np.float32), None])
    data = tiff(tiles, -3.4e38, shape=(16, 32), dtype=np.float32, tile=(16, 16))
    samples, _ = decode(write(tmp_path, {"a.tif": data}))
    assert_array_equal(samples["a"].ignore_mask(), np.indices((16, 32))[1] >= 16)


def test_a_gap_in_a_series_is_warned_of(tmp_path):
    files = {f"a/{z}.dcm": dicom(IMAGE[z], 1, z, bits=16) for z in (0, 1, 2, 4, 5)}
    assert "may be missing" in decode(write(tmp_path, files))[0]["a@z0000"].warnings[0]
