import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import spatial

from maskrecords.reporting import colours, drawing, layers, outlines
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from tests.reporting.written import filled


@hypothesis.given(st.lists(arrays(bool, (6, 7)), max_size=3))
def test_outlines_fill_back_to_their_masks_and_a_tag_lies_on_its_mask(masks):
    areas = [runs.from_mask(mask) for mask in masks]
    for mask, area, path in zip(masks, areas, outlines.svg_paths(areas), strict=True):
        np.testing.assert_array_equal(filled(path, mask.shape), mask)
        if mask.any():
            assert mask[tuple(map(int, outlines.inner_point(area)))]


def test_no_colour_repeats_among_a_picture_s_classes_and_the_commonest_keep_theirs():
    places = {f"class {n}": n for n in range(80)}
    for names in (["class 1", "class 13", "class 25", "unknown"], list(places)):
        found = colours.of_classes(names, places)
        assert len(set(found.values())) == len(names)
        assert found["class 1"] == drawing.COLOURS[1]


def test_hundreds_of_objects_each_have_a_colour_that_is_far_from_their_neighbour_s():
    centres = np.random.default_rng(0).random((374, 2))
    found = colours.of_objects(centres)
    assert len(set(found)) == len(centres)
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in found])
    nearest = spatial.distance.cdist(centres, centres).argsort()[:, 1]
    alike = np.linalg.norm(rgb - rgb[nearest], axis=1) < 40
    by_chance = np.linalg.norm(rgb[:, None] - rgb, axis=2) < 40
    assert alike.mean() < by_chance.mean() / 2


def test_outlines_that_are_too_intricate_are_coarsened_and_say_so(monkeypatch):
    monkeypatch.setattr(layers, "_MOST_RUNS", 40)
    mask = np.indices((16, 16)).sum(axis=0) // 2 % 2 == 0
    marks = layers.marks_of([Instance("noise", runs.from_mask(mask), mask.shape)], None)
    drawn = layers.Layer(marks).for_page(mask.shape)
    assert drawn["grid"] == (8, 8)
    assert "drawn at 8x8" in drawn["note"]
    np.testing.assert_array_equal(filled(drawn["shapes"][0]["path"], (8, 8)), mask[1::2, 1::2])
