"""The table says of each record what its sample says, and a field has one type."""

import subprocess
import sys
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import maskrecords
from maskrecords.records import metadata
from maskrecords.records.index import Index
from maskrecords.records.manifest import Shard
from maskrecords.records.table import Headings
from tests.support import arrays
from tests.support.folders import records_by_key
from tests.support.surveys import PHOTO, write

FORMAT_1 = Path(__file__).with_name("fixtures") / "format-1"


def assert_table_is_the_samples(out, split=None):
    dataset = maskrecords.open_dataset(out)
    table, samples = dataset.table(split), list(maskrecords.read_samples(out, split))
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    for row, sample in zip(rows, samples, strict=True):
        for name in ("key", "split", "fold", "group", "label", "is_labelled"):
            assert row[name] == getattr(sample, name)
        assert (row["height"], row["width"]) == sample.image.shape[:2]
        assert (row["original_height"], row["original_width"]) == sample.geometry.original
        labels = [instance.label for instance in sample.instances]
        assert row["instances"] == len(labels)
        for name in dataset.manifest.class_names[1:]:
            assert row[name] == labels.count(name)
        for name in dataset.manifest.metadata:
            np.testing.assert_equal(row[name], sample.metadata.get(name))
    return table


@pytest.mark.parametrize("split", [None, "eval"])
def test_a_row_for_each_record(built, split):
    table = assert_table_is_the_samples(built.out, split)
    assert len(table) > 0
    assert list(table["filename"]) == [f"{key}/images/image.png" for key in table["key"]]


def test_format_1_has_a_table():
    assert len(assert_table_is_the_samples(FORMAT_1)) == 6


def test_no_column_is_lost_to_another_of_its_name():
    classes, fields = ["cell", "label", "class_label"], ["age", "cell", "key", "metadata_key"]
    assert Headings.of(classes, fields) == (
        {"cell": "cell", "label": "class_class_label", "class_label": "class_label"},
        {
            "age": "age",
            "cell": "metadata_cell",
            "key": "metadata_metadata_key",
            "metadata_key": "metadata_key",
        },
    )


def stored(*shards):
    """Returns the index and the types of shards, each given as its pairs of metadata."""
    types, tables = metadata.FieldTypes(), {}
    for number, pairs in enumerate(shards):
        texts = [pa.array([metadata.encode(p[n]) for p in pairs], pa.string()) for n in range(2)]
        fields = dict.fromkeys(("split", "path", "receipt", "sha256"), "")
        shard = Shard(name=str(number), samples=len(pairs), size=0, **fields)
        tables[shard] = pa.table(texts, names=list(metadata.COLUMNS))
        types.add(tables[shard])
    return Index(list(tables), lambda shard, names: tables[shard].select(names)), types.by_name()


@pytest.mark.parametrize(
    ("values", "kind", "column"),
    [
        ([True, None, np.False_], "bool", [True, None, False]),
        ([2**62 + 1, "", np.int8(3)], "int", [2**62 + 1, None, 3]),
        ([1, np.float32(0.1), np.nan, -np.inf], "float", [1.0, 0.1, None, -np.inf]),
        (["2024-01-02", "007", "é\n\ud800"], "text", ["2024-01-02", "007", "é\n\\ud800"]),
        ([40, "old", True], "text", ["40", "old", "true"]),
        ([2**70, 1], "text", [str(2**70), "1"]),
        ([(1, 2.5), None, np.array([3, 4])], "numbers", [[1.0, 2.5], None, [3.0, 4.0]]),
        ([[1], [1, 2]], "other", ["[1]", "[1,2]"]),
        ([{"a": 1}, "x", [True]], "other", ['{"a":1}', '"x"', "[true]"]),
    ],
)
def test_a_field_has_one_type_over_all_shards(values, kind, column):
    index, types = stored(*([(None, {"x": value, "y": 1})] for value in values))
    assert types == {"x": kind, "y": "int"}
    assert metadata.read_columns(index, {"x": kind}).to_pydict() == {"x": column}
    assert len(metadata.read_columns(index, {})) == len(values)


FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "a": st.integers(-(2**62), 2**62),
        'b "é"': st.floats(allow_nan=False),
        "c.d": st.text(min_size=1),
        "e": st.lists(st.floats(allow_nan=False), min_size=2, max_size=2),
    },
)


@hypothesis.settings(max_examples=40)
@hypothesis.given(st.lists(st.lists(st.tuples(FIELDS, FIELDS), max_size=3), max_size=3))
def test_columns_hold_every_value_exactly(shards):
    index, types = stored(*shards)
    rows = [first | second for pairs in shards for first, second in pairs]
    expected = {name: [row.get(name) for row in rows] for name in set().union(*rows)}
    assert metadata.read_columns(index, types).to_pydict() == expected


@pytest.mark.slow
def test_metadata_from_a_table_to_a_query_and_through_updates(own, tmp_path):
    def table_with(age):
        rows = [f"{key},{age + n},{n % 2:03},{n % 3 == 0}" for n, key in enumerate(own.truths)]
        return write(own.src, {"about.csv": "\n".join(["id,age,site,smokes", *rows[:-1]])})

    records = records_by_key(own.out)
    result = maskrecords.build(table_with(30), own.out, metadata="about.csv", workers=0)
    assert (result.version, result.decoded, result.changes["changed"]) == (2, 0, 19)
    assert "Metadata: age (int), site (text), smokes (bool)." in result.notes
    table = assert_table_is_the_samples(own.out)
    assert list(table.query("age > 45 and site == '000'")["key"]) == ["s016", "s018"]
    assert len(table.query("smokes")) == 7
    assert not maskrecords.update(own.out, workers=0).changed

    result = maskrecords.build(table_with(30.5), own.out, workers=0)
    assert (result.version, result.decoded) == (3, 0)
    assert maskrecords.open_dataset(own.out).table()["age"][0] == 30.5
    assert maskrecords.open_dataset(own.out, 2).table()["age"][0] == 30
    assert records_by_key(own.out) == records

    code = (
        "import sys, maskrecords; from maskrecords.records.metadata import read_columns\n"
        f"data = maskrecords.open_dataset({str(own.out)!r})\n"
        "assert len(read_columns(data.index(), data.manifest.metadata)) == 20\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

    (own.src / "about.csv").unlink()
    assert maskrecords.update(own.out, metadata="", workers=0).decoded == 0
    assert maskrecords.open_dataset(own.out).manifest.metadata == {}


@pytest.mark.slow
def test_spacing_outlives_a_copy_and_asks_for_no_work(tmp_path):
    image, mask = arrays.scan(0)
    files = {f"images/{name}.nii.gz": arrays.nifti(image) for name in "ab"}
    files |= {f"masks/{name}.nii.gz": arrays.nifti(mask) for name in "ab"}
    src, out = write(tmp_path / "src", files), tmp_path / "out"
    options = {"size": 8, "resize": "tile", "workers": 0}
    maskrecords.build(src, out, **options)
    write(src, {"README.md": "This changes the listing, so that every sample is compared."})
    assert not maskrecords.build(src, out, **options).changed

    side = write(tmp_path, {"side.csv": "key,age\na,7"}) / "side.csv"
    assert maskrecords.build(src, out, metadata=side, **options).decoded == 0
    table = assert_table_is_the_samples(out)
    assert table["key"].str.fullmatch(r"[ab]@z\d+@\d+_\d+").all()
    assert set(map(tuple, table["spacing"])) == {(0.8, 0.8)}
    assert set(table.query("slice_spacing == 2.5 and age == 7")["sample"]) == {"a"}


@pytest.mark.slow
def test_a_dataframe_s_columns_survive_an_export(tmp_path):
    write(tmp_path, dict.fromkeys(("a.png", "b.png"), PHOTO))
    columns = {"path": ["a.png", "b.png"], "label": ["x", "y"], "height": [1.8, None]}
    frame = pd.DataFrame(columns | {"spacing": [[1.0, 3.0]] * 2, "notes": [{"by": "me"}, None]})
    options = {"images": tmp_path, "size": (6, 8), "workers": 0}
    result = maskrecords.build(frame, tmp_path / "out", **options)
    assert "'height' is the column 'metadata_height'" in "".join(result.notes)
    table = maskrecords.open_dataset(tmp_path / "out").table()
    assert list(table.query("metadata_height > 1 and height == 6")["notes"]) == [{"by": "me"}]

    expected = [{"height": 1.8, "notes": {"by": "me"}, "spacing": [2, 6]}, {"spacing": [2, 6]}]
    for form in ("coco", "folders"):
        maskrecords.export(tmp_path / "out", tmp_path / form, format=form)
        samples, _ = arrays.decode(tmp_path / form)
        assert [samples[key].metadata for key in "ab"] == expected
    notes = maskrecords.export(tmp_path / "out", tmp_path / "cvat", format="cvat").notes
    assert "The metadata is left out: height, notes, spacing." in notes
