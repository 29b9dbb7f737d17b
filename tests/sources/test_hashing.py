import collections
import dataclasses
import pathlib
import pickle
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import maskrecords
from maskrecords.formats.registry import registered_layouts
from maskrecords.layouts import Entry, File, Layout, MaskFiles
from maskrecords.sources import hashing
from maskrecords.sources.hashing import serialize, stored_as
from tests.support.surveys import PHOTO, write


@dataclasses.dataclass(frozen=True)
class Holder:
    value: object

    def draw(self, frame, labels):
        labels.add_mask("cell", self.value)


class Pair(NamedTuple):
    first: object
    second: object


class Bare:
    def __init__(self, value):
        self.value = value


class Versioned(Bare):
    def __repr__(self):
        return f"Versioned({self.value[0]!r})"

    def draw(self, frame, labels):
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Quiet:
    value: object = dataclasses.field(repr=False)


class OwnMasks(MaskFiles):
    pass


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.binary(max_size=5),
    st.builds(File, st.text(max_size=5), st.integers(), st.integers()),
    st.builds(pathlib.PurePosixPath, st.text("ab/", max_size=5)),
    st.lists(st.integers(0, 999), max_size=40).map(np.array),
    st.lists(st.integers(0, 999), max_size=40).map(lambda numbers: np.array(numbers) / 4),
    st.floats(width=32).map(np.float32),
)


def containers(parts):
    return st.one_of(
        st.lists(parts, max_size=3),
        st.lists(parts, max_size=3).map(tuple),
        st.dictionaries(st.text(max_size=2), parts, max_size=3),
        st.builds(Holder, parts),
        st.builds(Pair, parts, parts),
        st.builds(OwnMasks, parts),
    )


@given(st.recursive(LEAVES, containers, max_leaves=6))
def test_ordinary_values_keep_the_text_that_format_1_hashed(value):
    assert serialize(value) == repr(value)


def large(middle):
    array = np.zeros((100, 100), np.uint8)
    array[50, 50] = middle
    return array


def in_a_cycle(value):
    holder = Bare([value])
    holder.value.append(holder)
    return holder


@pytest.mark.parametrize(
    "make",
    [
        large,
        lambda n: np.array([1 + n * 1e-12]),
        lambda n: np.zeros((2000 // n, n)),
        lambda n: np.array([large(n), None], object),
        lambda n: np.ma.masked_equal(large(n), 0),
        lambda n: {"masks": [Pair(0, large(n))]},
        lambda n: collections.OrderedDict(mask=large(n)),
        lambda n: pd.DataFrame(large(n)),
        lambda n: Image.fromarray(large(n)),
        lambda n: Bare(large(n)),
        lambda n: Versioned([large(n)]),
        lambda n: Quiet(n),
        lambda n: frozenset({n, "a"}),
        in_a_cycle,
    ],
)
def test_any_difference_shows_and_survives_the_trip_to_a_worker(make):
    one = Holder(make(1))
    assert serialize(one) == serialize(Holder(make(1)))
    assert serialize(one) == serialize(pickle.loads(pickle.dumps(one)))
    assert serialize(one) != serialize(Holder(make(2)))


def test_an_annotation_s_own_repr_still_decides():
    assert serialize(Versioned([3, "cached"])) == "Versioned(3)"


def test_print_options_change_nothing():
    array = np.arange(60) / 7
    expected = serialize(array)
    with np.printoptions(precision=2, threshold=5, linewidth=20, suppress=True, sign="+"):
        assert serialize(array) == expected


@pytest.mark.slow
def test_a_set_has_one_text_in_every_process():
    code = "from maskrecords.sources.hashing import serialize; print(serialize(set('abcdefgh')))"
    texts = {
        subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(texts) == 1


def test_a_class_is_hashed_by_its_stored_name(monkeypatch):
    monkeypatch.setattr(hashing, "_STORED_FORMS", {})

    @stored_as("Original", "value")
    class Renamed(Bare):
        pass

    assert serialize(Renamed(1)) == "Original(value=1)"


def test_every_field_of_our_own_annotations_is_hashed():
    registered_layouts()
    for kind, (_, hashed) in hashing._STORED_FORMS.items():
        is_dataclass = dataclasses.is_dataclass(kind)
        fields = [f.name for f in dataclasses.fields(kind)] if is_dataclass else kind._fields
        # These give only a warning, a note or metadata, or have become a label that is hashed.
        unhashed = {"stated", "unread", "fields", "tags", "metadata"}
        assert sorted(hashed) == sorted(set(fields) - unhashed), kind


@pytest.mark.slow
def test_a_change_in_the_middle_of_a_large_array_is_built(tmp_path):
    src = write(tmp_path / "src", {"a.png": np.tile(PHOTO, (9, 7, 1))[:100, :100]})
    mask = np.eye(100, dtype=np.uint8)

    class Drawn(Layout):
        def scan(self):
            yield Entry("a", tuple(self.source.files), (Holder(mask.copy()),))

    def build():
        return maskrecords.build(src, tmp_path / "out", layout=Drawn, workers=0).decoded

    assert (build(), build()) == (1, 0)
    mask[50, 40] = 1
    assert build() == 1
    [sample] = maskrecords.read_samples(tmp_path / "out")
    np.testing.assert_array_equal(sample.instances[0].to_mask(), mask)
