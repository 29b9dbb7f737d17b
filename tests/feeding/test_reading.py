import re
import shutil

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import maskrecords
from maskrecords import DataError, UsageError, input_fn
from tests.support.batches import keys_in, samples_in
from tests.support.sources import save_image, write_source

pytestmark = pytest.mark.slow


def stored_images(out):
    batches = input_fn(out, "all", batching="bucket", normalize="none", targets="key")
    return {sample["key"]: sample["image"] for sample in samples_in(batches)}


def test_every_kind_of_stored_file_gives_the_pixels_that_pillow_reads(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (11, 18, 3), dtype=np.uint8)
    files = {
        "grey-png": ("png", noise[..., 0], {}),
        "opaque": ("png", np.dstack([noise, np.full((11, 18), 255, np.uint8)]), {}),
        "grey-opaque": ("png", np.dstack([noise[..., 0], np.full((11, 18), 255, np.uint8)]), {}),
        "grey-jpeg": ("jpg", noise[..., 0], {}),
        "tiff": ("tif", noise, {}),
    }
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files[f"turned-{orientation}"] = ("jpg", noise, {"exif": exif})
    paths = {
        key: save_image(tmp_path / "src" / key / "images" / f"image.{suffix}", pixels, **options)
        for key, (suffix, pixels, options) in files.items()
    }
    maskrecords.build(tmp_path / "src", tmp_path / "out", layout="sample-folders", workers=0)
    found = stored_images(tmp_path / "out")
    for key, path in paths.items():
        with Image.open(path) as image:
            expected = ImageOps.exif_transpose(image).convert("RGB")
        np.testing.assert_array_equal(found[key], expected, err_msg=key)


@pytest.mark.parametrize(("channels", "image_format"), [(2, "png"), (4, "raw")])
def test_16_bit_images_keep_their_values(tmp_path, channels, image_format):
    image = np.random.default_rng(0).integers(0, 2**16, (7, 7, channels), dtype=np.uint16)
    (tmp_path / "src/a/images").mkdir(parents=True)
    (tmp_path / "src/a/images/a.png").write_bytes(imagecodecs.png_encode(image))
    options = {"layout": "sample-folders", "image_format": image_format, "workers": 0}
    maskrecords.build(tmp_path / "src", tmp_path / "out", **options)
    np.testing.assert_array_equal(stored_images(tmp_path / "out")["a"], image, strict=True)
    augment = "turn,scale=1:1,crop=7"
    (batch,) = input_fn(tmp_path / "out", "all", normalize="unit", augment=augment)
    assert any(np.allclose(batch["image"][0], np.rot90(image, k) / 65535) for k in range(4))


DAMAGE = {
    "missing": lambda shard, data: shard.unlink(),
    "truncated": lambda shard, data: shard.write_bytes(data[: len(data) // 2]),
    "corrupt": lambda shard, data: shard.write_bytes(
        data[:900] + bytes([data[900] ^ 1]) + data[901:]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_an_error_that_names_it(clips, tmp_path, damage):
    out = shutil.copytree(clips.out, tmp_path / "out")
    shard = next(out.glob("shards/*.tfrecord"))
    started_before = input_fn(out, targets="key", normalize="none")
    DAMAGE[damage](shard, shard.read_bytes())
    with pytest.raises(tf.errors.OpError, match=re.escape(str(shard)) + ".*maskrecords verify"):
        list(started_before)
    if damage != "corrupt":
        with pytest.raises(DataError, match=re.escape(str(shard))):
            input_fn(out)


def test_a_later_build_disturbs_no_reader_and_earlier_versions_stay(tmp_path):
    src, out = tmp_path / "src", tmp_path / "out"
    before = write_source(src, 6, shapes=[(8, 8)])
    maskrecords.build(src, out, workers=0)
    reading = input_fn(out, "all", targets="key")
    shutil.rmtree(src / "s001")
    write_source(src, 3, seed=1, shapes=[(8, 8)], prefix="t")
    maskrecords.build(src, out, workers=0)
    (old,), (again,) = reading, input_fn(out, "all", targets="key", version=1)
    assert keys_in([old]) == sorted(before)
    np.testing.assert_array_equal(again["image"], old["image"])
    assert len(keys_in(input_fn(out, "all", targets="key"))) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "valid"}, "expected one of the splits"),
        ({"batch_size": 0}, "batch_size: expected greater than 0, found 0"),
        ({"targets": "masks"}, "found 'masks'"),
        ({"size": "big"}, "size: expected a size such as"),
        ({"resize": "crop"}, "resize='crop' needs a size. Add, for example, size=256"),
        ({"batching": "padded"}, "'fixed', 'bucket' or 'ragged', found 'padded'"),
        ({"buckets": 3}, 'batching="bucket"'),
        ({"shift": 2}, "Add window="),
        ({"anchors": [(0.1, -1)], "targets": "grid"}, "anchors: "),
        ({"augment": "crop"}, "crop=SIZE"),
        ({"augment": "sharpen=2"}, "augment: Expected some of .* found 'sharpen'"),
        ({"augment": "foreground"}, "Add crop or scale"),
        ({"augment": "turn", "size": (8, 9)}, "expected square images for quarter turns"),
        ({"as_supervised": True, "targets": ()}, "something to learn"),
        ({"transform": "/no/such--folder"}, "/no/such--folder: expected the output of tf.Trans"),
        ({"version": 7}, "expected one of the versions"),
        ({"input_context": tf.distribute.InputContext(1, 0, 3)}, "multiple of the 3 replicas"),
    ],
)
def test_a_wrong_call_is_refused_at_once(clips, options, message):
    with pytest.raises(UsageError, match=message):
        input_fn(clips.out, **options)


def test_dsb_targets_equal_the_mask_files(dsb, tmp_path):
    folders = sorted(dsb.iterdir())[::25]
    for folder in folders:
        shutil.copytree(folder, tmp_path / "src" / folder.name)
    maskrecords.build(tmp_path / "src", tmp_path / "out", workers=0)
    options = {"batching": "bucket", "targets": ("key", "instance_map", "count")}
    found = list(samples_in(input_fn(tmp_path / "out", "all", **options)))
    assert len(found) == len(folders)
    for sample in found:
        count, numbers = np.zeros((2, *sample["instance_map"].shape), np.int32)
        for number, path in enumerate(sorted((dsb / sample["key"] / "masks").iterdir()), 1):
            mask = np.asarray(Image.open(path)) > 0
            count += mask
            numbers[mask] = number
        np.testing.assert_array_equal(sample["instance_map"], numbers)
        np.testing.assert_array_equal(sample["count"][..., 0], count)
