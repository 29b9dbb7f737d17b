import functools
import io
import json
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import maskrecords
from maskrecords.decoding.pictures import conform, read_picture
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.ops.graph import TransformGraph
from maskrecords.samples.geometry import ShapeOptions, tiles
from maskrecords.serving import payloads, saving
from maskrecords.training.planning import plan_training
from tests.support.networks import answering, brightness, export_formula, model_of
from tests.support.sources import random_truth, save_image

MODES = ("fit", "stretch", "crop", "short-side", "tile")


def step(mode, size=(22, 18)):
    size = size[1] if mode == "short-side" else size
    return {"size": size, "resize": mode, "overlap": 5 if mode == "tile" else 0}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Noise, on which any other resampling shows, as PNG and as JPEG; by key."""
    rng, src, paths = np.random.default_rng(0), tmp_path_factory.mktemp("photos"), {}
    for key, shape in {"wide.png": (37, 71), "tall.jpg": (64, 43), "small.png": (9, 13)}.items():
        truth = random_truth(rng, shape, 1)
        save_image(src / key[:-4] / "mask.png", truth.masks[0][1])
        paths[key[:-4]] = save_image(src / key[:-4] / f"image{key[-4:]}", truth.image)
    return src, paths


def assert_serves_what_is_trained(out, paths, options, views_of, built_size=None):
    """Compares each record with the one view that lies at the same place in its image."""
    deviation = maskrecords.open_dataset(out).manifest.statistics.deviation
    # Mixed shapes are trained on as random windows; the central one stands for them.
    options = {**options, "resize": "crop"} if options["resize"] == "short-side" else options
    records = {}
    for batch in maskrecords.input_fn(out, batch_size=1, targets="key", **options):
        # A stored tile that is tiled again on reading has the key "image@top_left@0_0".
        parts = batch["key"][0].numpy().decode().split("@")
        records["@".join(parts[:2])] = batch["image"][0]

    for key, path in paths.items():
        shape = built_size or Image.open(path).size[::-1]
        trained = ShapeOptions(**options).geometries(shape)
        # A centre crop is served together with the tiles that cover its sides.
        sides = tiles(trained[0].scaled, trained[0].size) if options["resize"] == "crop" else []
        row_by_row = sorted({window.origin for window in [*trained, *sides]})
        views = views_of(tf.constant(path.read_bytes())).numpy()

        assert len(views) == len(row_by_row)
        for window in trained:
            name = window.tile_key(key) if options["resize"] == "tile" else key
            levels = np.abs(views[row_by_row.index(window.origin)] - records.pop(name)) * deviation
            assert levels.max() <= 1.001, name
    assert not records


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_the_served_tensor_is_within_a_grey_level_of_the_built_one(photos, tmp_path, mode):
    (src, paths), out = photos, tmp_path / "out"
    maskrecords.build(src, out, workers=0, splits="train=1", **step(mode))
    saved = tf.saved_model.load(export_formula(out, tmp_path / "model", brightness(2)))

    def views_of(file):
        return saved.signatures["preprocess"](image=file)["views"]

    assert_serves_what_is_trained(out, paths, step(mode), views_of)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("building", "modes"),
    # Serving skips a tile that answers for padding alone, so tiles get a build without any.
    [({}, MODES), (step("fit", (40, 40)), MODES[:-1]), (step("stretch", (40, 40)), ["tile"])],
    ids=["original", "padded", "stretched"],
)
def test_and_of_one_that_training_resized(photos, tmp_path, building, modes):
    (src, paths), out = photos, tmp_path / "out"
    maskrecords.build(src, out, workers=0, splits="train=1", **building)
    graph = TransformGraph(maskrecords.open_dataset(out).transform_folder())

    for mode in modes:
        model = plan_training(out, tmp_path / "model", **step(mode)).description
        views_of = tf.function(functools.partial(saving.preprocess, graph, model), autograph=False)
        assert_serves_what_is_trained(out, paths, step(mode), views_of, building.get("size"))


def answer_to(image, model, network):
    return answering(model, network)(image)


@pytest.mark.parametrize(
    "steps",
    [
        *([step(mode, (40, 32))] for mode in MODES),
        [step("tile", (48, 48)), step("fit", (32, 40))],
        [step("fit", (96, 96)), step("tile")],
        [step("short-side", (48, 48)), step("crop", (32, 40))],
    ],
    ids=lambda steps: "+".join(each["resize"] for each in steps),
)
def test_a_class_map_lands_on_the_images_own_pixels(steps):
    rows, columns = np.mgrid[:53, :119]
    # Smooth, so that scaling keeps its contours, and bright on every edge in places.
    image = np.rint(127.5 + 127 * np.cos(rows / 9) * np.cos(columns / 15))

    found = answer_to(image, model_of(steps), brightness(2))["class_map"]

    is_clear = np.abs(image - 127.5) > 4
    np.testing.assert_array_equal(found[is_clear], image[is_clear] > 127.5)


@pytest.mark.parametrize("shape", [(1, 1), (5, 70), (22, 18), (61, 47)])
def test_tiles_are_stitched_pixel_for_pixel(shape):
    image = np.random.default_rng(0).integers(0, 256, shape)

    found = answer_to(image, model_of([step("tile")]), brightness(2))["class_map"]

    np.testing.assert_array_equal(found, image > 127)


def test_each_pixel_is_answered_by_a_tile_that_sees_around_it():
    def off_the_edge(pixels):
        return brightness(2)(tf.pad(pixels[:, 2:-2, 2:-2], [[0, 0], [2, 2], [2, 2], [0, 0]]))

    found = answer_to(np.full((61, 47), 255), model_of([step("tile")]), off_the_edge)["class_map"]

    np.testing.assert_array_equal(found, np.pad(np.ones((57, 43)), 2))


def test_an_instance_across_tiles_stays_one():
    image = np.zeros((50, 60))
    image[4:45, 10:50] = 255

    found = answer_to(
        image, model_of([step("tile")], "instances"), lambda x: (x - 127.5) * [-1, 1, 1]
    )

    np.testing.assert_array_equal(found["instance_map"], image > 0)
    np.testing.assert_allclose(found["boxes"], [[4 / 50, 10 / 60, 45 / 50, 50 / 60]])


def test_a_box_that_two_tiles_see_is_given_once():
    image = np.zeros((50, 60))
    image[19, 15] = image[40, 52] = 255
    model = model_of([step("tile")], "detect", anchors=[(5, 3)])

    def box_on_each_bright_pixel(pixels):
        return ((pixels - 127.5) * [0, 0, 0, 0, 1, 0] + [0.5, 0.5, 0, 0, 0, 0])[..., None, :]

    found = answer_to(image, model, box_on_each_bright_pixel)

    expected = [[17, 14, 22, 17], [38, 51, 43, 54]]
    np.testing.assert_allclose(found["boxes"] * (50, 60, 50, 60), expected, atol=1e-4)


def image_files():
    rng = np.random.default_rng(0)
    picture = Image.fromarray(rng.integers(0, 256, (9, 11, 4), np.uint8))
    kinds = [(mode, "PNG") for mode in ("1", "L", "LA", "RGB", "RGBA")]
    kinds += [(mode, "BMP") for mode in ("L", "RGB", "RGBA")]
    for mode, image_format in [*kinds, ("L", "JPEG"), ("RGB", "JPEG"), ("RGBA", "WEBP")]:
        file = io.BytesIO()
        picture.convert(mode).save(file, image_format)
        yield f"{mode} {image_format}", file.getvalue()
    for image_format in ("PNG", "BMP", "GIF"):
        file = io.BytesIO()
        picture.convert("RGB").quantize(16).save(file, image_format)
        yield f"palette {image_format}", file.getvalue()
    for mode in ("L", "RGB"):
        file, opaque = io.BytesIO(), picture.convert(mode)
        opaque.save(file, "PNG", transparency=opaque.getpixel((0, 0)))
        yield f"{mode} with a transparent colour", file.getvalue()
    picture.convert("RGB").save(file := io.BytesIO(), "BMP")
    yield "BMP with bytes after its pixels", file.getvalue() + bytes(2)
    yield "BMP from the top", file.getvalue()[:22] + struct.pack("<i", -9) + file.getvalue()[26:]
    for shape in ((9, 11), (9, 11, 3)):
        yield f"16 bits {shape}", imagecodecs.png_encode(rng.integers(0, 2**16, shape, np.uint16))


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_file_is_served_with_the_pixels_that_a_build_would_store(channels, depth):
    pixels = PixelFormat(channels, f"uint{depth}")
    decode = tf.function(lambda data: payloads.decode_file(data, pixels), autograph=False)
    for name, data in image_files():
        expected = conform(name, read_picture(name, bytes(data)), pixels)
        found = decode(tf.constant(bytes(data))).numpy()
        np.testing.assert_array_equal(found, expected, name, strict=True)


@pytest.mark.parametrize(
    ("image_format", "mode", "options", "message"),
    [
        *((name, "RGB", {"save_all": True}, "not an animation") for name in ("PNG", "GIF", "WEBP")),
        ("GIF", "P", {"transparency": 0, "optimize": False}, "without transparency"),
        ("BMP", "1", {}, "of 8, 24 or 32 bits"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(image_format, mode, options, message):
    noise = np.random.default_rng(0).integers(0, 256, (2, 9, 11, 3), np.uint8)
    first, second = (Image.fromarray(frame).convert(mode) for frame in noise)
    others = {"append_images": [second]} if "save_all" in options else {}
    first.save(file := io.BytesIO(), image_format, **options, **others)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{message}.*signature arrays"):
        payloads.decode_file(tf.constant(file.getvalue()), PixelFormat(3, "uint8"))


@pytest.mark.parametrize(
    ("image_format", "mode", "old", "new", "message"),
    [
        ("JPEG", "CMYK", b"Adobe", b"Other", "in Adobe's CMYK"),
        ("GIF", "P", b"a\x0b\0\x09\0", b"a\x0b\0\x0c\0", "fills its canvas"),
    ],
)
def test_a_header_that_decoders_read_differently_is_refused(image_format, mode, old, new, message):
    Image.new(mode, (11, 9)).save(file := io.BytesIO(), image_format)
    decode = functools.partial(payloads.decode_file, pixels=PixelFormat(3, "uint8"))
    assert decode(tf.constant(file.getvalue())).shape == (9, 11, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        decode(tf.constant(file.getvalue().replace(old, new, 1)))


_CLIENT = """
import json, sys
sys.modules["maskrecords"] = sys.modules["tensorflow_transform"] = None
import tensorflow as tf

files = [tf.io.read_file(path) for path in sys.argv[3:]]
answers = tf.saved_model.load(sys.argv[1]).signatures["serving_default"](images=tf.stack(files))
with open(sys.argv[2], "w") as file:
    json.dump({k: v.numpy().tolist() for k, v in answers.items()}, file, default=bytes.decode)
"""


@pytest.mark.slow
def test_tensorflow_alone_serves_a_batch_of_mixed_sizes(taught, lesson, tmp_path):
    model = taught("instances")[0]
    sample = next(maskrecords.read_samples(lesson(), "eval"))
    paths = [
        save_image(tmp_path / "dark.png", np.full((45, 20), 30, np.uint8)),
        save_image(tmp_path / "pair.png", sample.image),
    ]

    command = [sys.executable, "-c", _CLIENT, model, tmp_path / "answers.json", *paths]
    subprocess.run(command, check=True, timeout=300)

    found = json.loads((tmp_path / "answers.json").read_text())
    numbers, count = np.array(found["instance_map"]), found["num_instances"][1]
    maskrecords.predict(model, paths[1], tmp_path / "predicted")
    assert found["size"] == [[45, 20], [32, 32]]
    assert found["class_names"] == [["background", "blue", "red"]] * 2
    assert sample.instances[0].label in found["names"][1][:count]
    assert numbers.shape == (2, 45, 32)
    np.testing.assert_array_equal(numbers[1, :32], Image.open(tmp_path / "predicted/pair.png"))
    assert not numbers[1, 32:].any()


@pytest.mark.slow
@pytest.mark.parametrize("image_format", ["auto", "raw"])
def test_examples_are_answered_as_their_images(tmp_path, image_format):
    src, out = tmp_path / "src", tmp_path / "out"
    truth, turned = random_truth(np.random.default_rng(0), (20, 31), 1), Image.Exif()
    turned[0x0112] = 6
    save_image(src / "turned/image.jpg", truth.image, exif=turned)
    save_image(src / "upright/image.png", truth.image)
    save_image(src / "upright/mask.png", truth.masks[0][1])
    maskrecords.build(src, out, workers=0, splits="train=1", image_format=image_format)
    model = export_formula(out, tmp_path / "model", brightness(2), **step("tile"))
    dataset, bare = maskrecords.open_dataset(out), tf.train.Example()
    file = (src / "upright/image.png").read_bytes()
    bare.features.feature["image/encoded"].bytes_list.value.append(file)
    examples = [*map(dataset.record, dataset.rows()), bare.SerializeToString()]
    saved = tf.saved_model.load(model)

    found = saved.signatures["examples"](examples=tf.constant(examples))

    images = [*(sample.image for sample in maskrecords.read_samples(out)), truth.image]
    assert found["size"].numpy().tolist() == [[31, 20], [20, 31], [20, 31]]
    for image, classes in zip(images, found["class_map"], strict=True):
        height, width, _ = image.shape
        np.testing.assert_array_equal(classes[:height, :width], image[..., 0] > 127)
