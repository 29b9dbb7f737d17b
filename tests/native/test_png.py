"""Our PNG decoders against Pillow and zlib, over all filters, depths and kinds of block."""

import io
import itertools
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from maskrecords import SampleError
from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import read_picture
from maskrecords.native.png import read_pixels, read_runs
from maskrecords.samples import runs
from tests.support import png_files
from tests.support.png_files import WAYS, compressed, filtered, png_file

FILTERS = st.lists(st.integers(0, 4), min_size=1, max_size=5)
PIECES = st.lists(st.sampled_from(WAYS), min_size=1, max_size=4)


@st.composite
def masks(draw, depth):
    """Rectangles that repeat or halve row by row filter to zeros; noise makes long codes."""
    shape = draw(st.sampled_from([1, 2, 9, 70])), draw(st.sampled_from([1, 5, 11, 67, 600]))
    values, rng = np.zeros(shape, np.uint16), np.random.default_rng(draw(st.integers(0, 99)))
    for _ in range(draw(st.integers(0, 3))):
        top, left = (draw(st.integers(0, side - 1)) for side in shape)
        area = values[top : top + draw(st.integers(1, 70)), left : left + draw(st.integers(1, 600))]
        area[:] = draw(st.integers(1, 2**depth - 1))
        kind = draw(st.sampled_from(["flat", "halving", "noise"]))
        if kind == "halving":
            area >>= np.arange(len(area), dtype=np.uint16).clip(max=15)[:, None]
        elif kind == "noise":
            area[:] = rng.geometric(0.3, area.shape) % 2**depth
    return values


def by_pillow(data, depth):
    image = Image.open(io.BytesIO(data))
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L")) // (255 // (2**depth - 1))
    return np.asarray(image)


def decode(*files):
    for mask in read_label_images([("mask.png", data) for data in files], Limits()):
        dense = np.zeros(mask.shape, np.int64)
        for (row, start, stop), value in zip(mask.runs, mask.values, strict=True):
            dense[row, start:stop] = value
        yield dense


def assert_runs_of(found, values):
    for own, expected in zip(found, runs.from_values(values), strict=True):
        np.testing.assert_array_equal(own, expected)


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
@settings(max_examples=100)
@given(st.data(), FILTERS, PIECES, st.sampled_from([9, 15]), st.booleans())
def test_masks_equal_pillows(depth, data, filters, ways, window_bits, has_palette):
    values = data.draw(masks(depth))
    stream = compressed(filtered(values, depth, filters), ways, window_bits)
    kind = png_files.PALETTE if has_palette and depth < 16 else png_files.GREY
    file = png_file(values.shape, depth, stream, kind)
    expected = by_pillow(file, depth)
    np.testing.assert_array_equal(expected, values)
    assert_runs_of(read_runs(stream, *values.shape, depth), expected)
    np.testing.assert_array_equal(next(decode(file)), expected)


@pytest.mark.parametrize(("kind", "depth"), list(itertools.product([0, 2, 4, 6], [8, 16])))
@given(st.integers(1, 9), st.integers(1, 40), st.sampled_from([3, 2**16]), FILTERS, PIECES)
def test_images_equal_pillows(kind, depth, height, width, levels, filters, ways):
    """Few levels make ties in the Paeth filter. Pillow keeps just the high byte of deep colour."""
    shape = height, width, png_files.CHANNELS[kind]
    values = np.random.default_rng(shape).integers(0, min(levels, 2**depth), shape)
    stream = compressed(filtered(values, depth, filters), ways)
    found = read_pixels(stream, shape, depth)
    np.testing.assert_array_equal(found, values)
    expected = np.atleast_3d(Image.open(io.BytesIO(png_file(shape, depth, stream, kind))))
    if depth == 16 and kind != png_files.GREY:
        found = found[..., [0, 0, 0, 1] if kind == png_files.GREY_ALPHA else slice(None)] >> 8
    np.testing.assert_array_equal(found, expected)


def test_the_paeth_filter_is_right_for_any_three_neighbours():
    up, corner = np.indices((256, 256)).reshape(2, -1)
    for left in range(0, 256, 3):
        values = np.array([np.c_[corner, up].ravel(), np.c_[0 * up + left, up ^ corner].ravel()])
        stream = zlib.compress(filtered(values, 8, [0, 4]), 0)
        assert (read_pixels(stream, (*values.shape, 1), 8)[..., 0] == values).all()


@pytest.mark.parametrize("compress", [zlib.compress, imagecodecs.deflate_encode])
def test_a_large_mask_with_codes_of_every_length_and_the_farthest_matches(compress):
    rng = np.random.default_rng(0)
    values = np.zeros((1500, 2047), np.uint8)
    values[100:1400] = np.tile(rng.geometric(0.45, (15, 2047)).clip(max=255), (87, 1))[:1300]
    assert_runs_of(read_runs(bytes(compress(filtered(values, 8, [0]))), *values.shape, 8), values)


@pytest.mark.parametrize("way", WAYS)
def test_a_changed_stream_is_read_only_if_zlib_reads_it_too(way):
    values = np.tril(np.arange(24 * 24).reshape(24, 24) % 5, -9)
    rows = filtered(values, 8, [0, 1, 2, 3, 4])
    stream = compressed(rows, [way])
    for bit in range(8 * len(stream)):
        changed = (int.from_bytes(stream) ^ 1 << bit).to_bytes(len(stream))
        try:
            is_valid = zlib.decompress(changed) == rows
        except zlib.error:
            is_valid = False
        assert (read_runs(changed, 24, 24, 8) is not None) == is_valid
    assert not any(read_runs(stream[:length], 24, 24, 8) for length in range(len(stream)))


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "PNG"), ("LA", "PNG"), ("L", "BMP")])
def test_other_masks_go_to_the_general_decoder_and_keep_their_place(mode, kind):
    masks = [np.eye(6, k=k, dtype=np.uint8) * 255 for k in range(3)]
    files = [io.BytesIO() for _ in masks]
    Image.fromarray(masks[0]).save(files[0], "PNG")
    Image.fromarray(masks[1]).convert(mode).save(files[1], kind)
    Image.fromarray(masks[2]).save(files[2], "PNG")
    np.testing.assert_array_equal(list(decode(*(file.getvalue() for file in files))), masks)


ROWS = filtered(np.eye(8, dtype=np.uint16) * 255, 8, [0, 1, 2, 3, 4])
READERS = pytest.mark.parametrize(
    "read",
    [lambda data: next(decode(data)), lambda data: read_picture("mask.png", data).pixels[..., 0]],
    ids=["mask", "image"],
)


@READERS
def test_no_flipped_bit_and_no_cut_is_accepted(read):
    data = png_file((8, 8), 8, zlib.compress(ROWS))
    flips = [data[:i] + bytes([data[i] ^ 1 << i % 8]) + data[i + 1 :] for i in range(len(data))]
    for damaged in flips + [data[:length] for length in range(len(data))]:
        with pytest.raises(SampleError, match=r"mask\.png: expected"):
            read(damaged)


@READERS
@pytest.mark.parametrize(
    "stream",
    [
        zlib.compress(ROWS[:-9]),
        zlib.compress(ROWS[:-9] + b"\5" + bytes(8)),
        zlib.compress(ROWS)[:-6],
        zlib.compress(ROWS)[:-1] + b"\0",
        b"",
    ],
    ids=["row missing", "unknown filter", "stream cut", "wrong stream checksum", "no stream"],
)
def test_damage_inside_whole_chunks_is_not_accepted(read, stream):
    with pytest.raises(SampleError, match="damaged"):
        read(png_file((8, 8), 8, stream))


@READERS
@pytest.mark.parametrize("stream", [zlib.compress(ROWS + bytes(9)), zlib.compress(ROWS) + b"\0"])
def test_data_after_the_last_row_is_left_to_libpng_which_ignores_it(read, stream):
    assert read_runs(stream, 8, 8, 8) is None
    data = png_file((8, 8), 8, stream)
    np.testing.assert_array_equal(read(data), by_pillow(data, 8))
