"""A streamed JSON object is what `json.loads` makes of it, wherever the blocks end."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskrecords.sources import json_stream

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from(["a", "b", "c"]), VALUES | st.lists(VALUES, max_size=4))


def streamed(text, block):
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK", block)
        for name, value, written, is_item in json_stream.read_members(
            io.StringIO(text), ["a", "b"]
        ):
            assert json.loads(written) == value
            found[name] = [*found[name], value] if is_item else value
    return found


@given(OBJECTS, st.sampled_from([None, 1]), st.integers(1, 9))
def test_it_equals_the_standard_library(document, indent, block):
    assert streamed(json.dumps(document, indent=indent), block) == document


@pytest.mark.parametrize("block", range(1, 12))
def test_a_number_that_a_block_ends_in_is_read_whole(block):
    assert streamed('{"a":[12.5e+10,-3.25E-2,100],"c":1e5}', block) == {
        "a": [12.5e10, -3.25e-2, 100],
        "c": 1e5,
    }


def test_a_file_that_is_cut_or_goes_on_is_refused():
    text = '{"a": [{"x": 1}, 22], "c": "d"}'
    for faulty in [*(text[:end] for end in range(len(text))), text + "{}", '{"a": [1,]}', "{1: 2}"]:
        with pytest.raises(ValueError, match=r"(?i)expect|unterminated"):
            streamed(faulty, 4)
