"""The fast mask decoder against Pillow, on files from an encoder that takes each row's filter."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maskrecords import SampleError
from maskrecords.decoding import png_bands
from maskrecords.decoding.label_images import read_label_images
from maskrecords.decoding.limits import Limits


def paeth(left, up, corner):
    estimate = left + up - corner
    return min((left, up, corner), key=lambda value: abs(estimate - value))


def filtered(values, depth, filters):
    bits = np.unpackbits(values.astype(">u2")[..., None].view(np.uint8), axis=2)[..., -depth:]
    rows = np.packbits(bits.reshape(len(values), -1), axis=1).tolist()
    step, above, out = max(1, depth // 8), [0] * len(rows[0]), bytearray()
    for row, kind in zip(rows, filters, strict=True):
        out.append(kind)
        for value, left, up, corner in zip(
            row, [0] * step + row, above, [0] * step + above, strict=False
        ):
            out.append(
                (value - [0, left, up, (left + up) // 2, paeth(left, up, corner)][kind]) % 256
            )
        above = row
    return bytes(out)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_file(shape, depth, stream, palette=False):
    header = struct.pack(">IIBBBBB", shape[1], shape[0], depth, 3 * palette, 0, 0, 0)
    colours = chunk(b"PLTE", bytes(range(256))[: 2**depth] * 3) * palette
    pixels = chunk(b"IDAT", stream[:5]) + chunk(b"IDAT", stream[5:])
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + colours + pixels + chunk(b"IEND", b"")


@st.composite
def mask_files(draw):
    """Mostly empty masks. Rectangles that repeat or halve row by row filter to all zeros."""
    shape = draw(st.sampled_from([1, 2, 9, 70])), draw(st.sampled_from([1, 5, 11]))
    depth = draw(st.sampled_from([1, 2, 4, 8, 8, 16]))
    values = np.zeros(shape, np.uint16)
    for _ in range(draw(st.integers(0, 3))):
        top, left = (draw(st.integers(0, side - 1)) for side in shape)
        area = values[top : top + draw(st.integers(1, 70)), left : left + draw(st.integers(1, 11))]
        area[:] = draw(st.integers(1, 2**depth - 1))
        if draw(st.booleans()):
            area >>= np.arange(len(area), dtype=np.uint16).clip(max=15)[:, None]
    kinds = draw(st.lists(st.integers(0, 4), min_size=1, max_size=5))
    stream = zlib.compress(filtered(values, depth, np.resize(kinds, shape[0]).tolist()))
    return png_file(shape, depth, stream, depth < 16 and draw(st.booleans())), depth


def decode(*files):
    for mask in read_label_images([("mask.png", data) for data in files], Limits()):
        dense = np.zeros(mask.shape, np.int64)
        for (row, start, stop), value in zip(mask.runs, mask.values, strict=True):
            dense[row, start:stop] = value
        yield dense


def by_pillow(data, depth):
    image = Image.open(io.BytesIO(data))
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L")) // (255 // (2**depth - 1))
    return np.asarray(image)


@given(st.lists(mask_files(), min_size=1, max_size=6))
def test_the_fast_path_equals_pillow_for_every_filter_and_depth(files):
    assert all(png_bands.find_band(data, 10**6) for data, _ in files)
    for found, file in zip(decode(*(data for data, _ in files)), files, strict=True):
        np.testing.assert_array_equal(found, by_pillow(*file))


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "PNG"), ("LA", "PNG"), ("L", "BMP")])
def test_other_files_go_to_the_library_and_keep_their_place(mode, kind):
    masks = [np.eye(6, k=k, dtype=np.uint8) * 255 for k in range(3)]
    files = [io.BytesIO() for _ in masks]
    Image.fromarray(masks[0]).save(files[0], "PNG")
    Image.fromarray(masks[1]).convert(mode).save(files[1], kind)
    Image.fromarray(masks[2]).save(files[2], "PNG")
    assert png_bands.find_band(files[1].getvalue(), 10**6) is None
    np.testing.assert_array_equal(list(decode(*(file.getvalue() for file in files))), masks)


ROWS = filtered(np.eye(8, dtype=np.uint16) * 255, 8, [0, 1, 2, 3, 4, 0, 1, 2])


def test_no_flipped_bit_and_no_cut_is_accepted():
    data = png_file((8, 8), 8, zlib.compress(ROWS))
    flips = [data[:i] + bytes([data[i] ^ 1 << i % 8]) + data[i + 1 :] for i in range(len(data))]
    for damaged in flips + [data[:length] for length in range(len(data))]:
        with pytest.raises(SampleError, match=r"mask\.png: expected"):
            list(decode(damaged))


@pytest.mark.parametrize(
    "stream",
    [
        zlib.compress(ROWS[:-9]),
        zlib.compress(ROWS[:-9] + b"\5" + bytes(8)),
        zlib.compress(ROWS)[:-6],
        zlib.compress(ROWS)[:-1] + b"\0",
    ],
    ids=["row missing", "unknown filter", "stream cut", "wrong stream checksum"],
)
def test_damage_inside_whole_chunks_is_not_accepted(stream):
    with pytest.raises(SampleError, match="damaged"):
        list(decode(png_file((8, 8), 8, stream)))


def test_data_after_the_last_row_is_left_to_the_library_which_ignores_it():
    data = png_file((8, 8), 8, zlib.compress(ROWS + bytes(9)))
    assert png_bands.find_band(data, 10**6) is None
    np.testing.assert_array_equal(next(decode(data)), by_pillow(data, 8))
