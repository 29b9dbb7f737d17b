import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maskrecords import UsageError
from maskrecords.samples import geometry, resizing

shapes = st.tuples(st.integers(1, 3000), st.integers(1, 3000))
small_shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))


@given(shapes, st.integers(1, 600))
def test_short_side_and_crop_follow_torchvision(shape, side):
    long = int(side * max(shape) / min(shape))
    expected = (side, long) if shape[0] <= shape[1] else (long, side)
    assert geometry.short_side(shape, (side, side)).size == expected
    cropped = geometry.crop(shape, (side, side))
    assert cropped.scaled == expected
    assert cropped.origin == tuple(round((length - side) / 2) for length in expected)


def test_480x640_at_short_side_256_is_256x341():
    assert geometry.short_side((480, 640), (256, 256)).size == (256, 341)


@given(shapes, shapes)
def test_fit_touches_the_frame_and_keeps_the_aspect(shape, size):
    scale = min(size[0] / shape[0], size[1] / shape[1])
    fitted = geometry.fit(shape, size)
    for length, scaled, limit in zip(shape, fitted.scaled, size, strict=True):
        assert 1 <= scaled <= limit
        assert abs(scaled - max(1, length * scale)) <= 0.5 + 1e-9


@given(shapes, shapes)
def test_crop_needs_no_padding(shape, size):
    assert geometry.crop(shape, size).content == size


@given(small_shapes, small_shapes, st.integers(0, 39))
def test_tiles_cover_the_image_and_overlap_as_asked(shape, size, overlap):
    overlap %= min(size)
    covered = np.zeros(shape, bool)
    tiles = geometry.tiles(shape, size, overlap)
    for tile in tiles:
        covered[tile.origin[0] :, tile.origin[1] :][: size[0], : size[1]] = True
        assert tile.content == tuple(np.minimum(shape, size))
    assert covered.all()
    assert len({tile.origin for tile in tiles}) == len(tiles)
    for axis in (0, 1):
        assert (np.diff(sorted({t.origin[axis] for t in tiles})) <= size[axis] - overlap).all()


def test_positions_map_back_to_the_source():
    assert geometry.fit((100, 200), (50, 50)).to_original([[25, 50]]).tolist() == [[100, 200]]
    assert geometry.crop((100, 200), (50, 50)).to_original([[0, 0]]).tolist() == [[0, 50]]


@given(small_shapes, small_shapes, st.integers(1, 5), st.sampled_from([np.uint8, np.uint16]))
def test_every_channel_is_resampled_alone_within_a_level_of_exact(shape, size, channels, dtype):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (*shape, channels), dtype)
    planes = [Image.fromarray(image[..., c].astype(np.float32)) for c in range(channels)]
    exact = np.dstack([plane.resize(size[::-1], Image.Resampling.BILINEAR) for plane in planes])
    scaled = resizing.scale_image(image, size)
    assert scaled.dtype == dtype
    assert np.abs(scaled - exact).max() <= 1


@pytest.mark.parametrize("size", [256, "256", "256x256", "256X256", (256, 256), [np.int64(256)]])
def test_spellings_of_a_size(size):
    assert geometry.ShapeOptions(size=size).size == (256, 256)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "such as 256"),
        ({"size": "1x2x3"}, "such as 256"),
        ({"size": "large"}, "found 'large'"),
        ({"size": 2.5}, "such as 256"),
        ({"size": 10**6}, "32768"),
        ({"resize": "crop"}, "needs a size"),
        ({"size": "4x8", "resize": "short-side"}, "one number"),
        ({"size": 8, "overlap": 2}, "--resize tile"),
        ({"size": 8, "resize": "tile", "overlap": 8}, "less than"),
    ],
)
def test_wrong_shape_options_say_why(options, message):
    with pytest.raises(UsageError, match=message):
        geometry.ShapeOptions(**options)
