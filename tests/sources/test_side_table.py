"""`--metadata` gives each sample its own rows, and stops where it cannot tell which those are."""

import json

import pytest

from maskrecords import DataError, UsageError
from tests.support.division import scanned, small_limits
from tests.support.surveys import PHOTO, block, read, write


def pairs(*keys):
    files = {f"images/{key}.png": PHOTO for key in keys}
    return files | {f"masks/{key}.png": block() for key in keys}


def described(root, table, keys=("a", "b é"), name="about.csv", **options):
    return read(write(root, pairs(*keys) | {name: table}), metadata=name, **options)


def metadata_of(reading):
    return {key: entry.metadata for key, entry in reading.entries.items()}


@pytest.mark.parametrize(
    "text",
    [
        "key,age,site\na,40,007\nb é,,1\n",
        "scan,age,site\na.png,40,007\nb e\u0301.PNG,NA,1\nother.png,3,2",
        "\ufeffage;Site;File Name\r\n40;007;images\\a.png\r\n;;\r\n;1;./images/b é.png\r\n",
        "Ours, 2024\n\n\tpath\tage\tsite\n0\t/old/images/a.png\t40\t007\n1\tsrc/images/b é\t\t1",
        "id,age,site\na,40,\na,,007\nb é,,1\nb é,,1",
        '{"file_name": "a.png", "age": 40, "site": "007"}\n\n{"file_name": "b é", "site": "1"}',
    ],
)
def test_tables_as_people_keep_them(tmp_path, text):
    found = described(tmp_path / "src", text.replace("Site", "site"))
    assert metadata_of(found) == {"a": {"age": 40, "site": "007"}, "b é": {"site": "1"}}
    assert found.counts.unused == 0


@pytest.mark.parametrize("name", ["about.csv", "labels.csv"])
def test_it_is_never_read_as_labels(tmp_path, name):
    found = described(tmp_path, "id,name,label\n1,a,ill\n2,b é,well", name=name, **BY_NAME)
    assert (found.survey.layout, found.classes) == ("parallel", [])
    assert (found.entries["a"].label, found.entries["a"].metadata) == (
        None,
        {"id": 1, "label": "ill"},
    )
    assert "'label' of " in found.notes


BY_NAME = {"metadata_column": "name"}


def test_what_is_not_joined_is_said(tmp_path):
    found = described(tmp_path, "key,age,site\na,40,x\na,41,x\nc,1,y")
    assert metadata_of(found) == {"a": {"site": "x"}, "b é": None}
    assert "about.csv has 3 rows, and describes 1 sample." in found.notes
    assert "No sample fits 1 row of about.csv: 'c'." in found.notes
    assert "about.csv has no row for 1 sample: b é." in found.notes
    assert "'age' is left out of 1 sample whose rows disagree on it: a." in found.notes


def test_it_replaces_the_source_s_own_field(tmp_path):
    files = {"a.png": PHOTO, "t.csv": "path,kind,age,site\na.png,x,4,A", "m.csv": "id,age\na,40"}
    found = read(write(tmp_path, files), metadata=tmp_path / "m.csv")
    assert metadata_of(found) == {"a": {"age": 40, "site": "A"}}
    assert "m.csv replaces the source's own 'age' in 1 sample: a." in found.notes


def test_a_path_in_another_split_is_not_taken_for_its_namesake(tmp_path):
    table = "path,age\n/d/train/images/a.png,1\n/d/test/images/b.png,2\ntest/images/b.png,3"
    assert metadata_of(described(tmp_path / "train", table, "ab")) == {"a": {"age": 1}, "b": None}


@pytest.mark.parametrize(
    ("table", "options", "error", "said"),
    [
        ("file,age\na.png,1", {}, UsageError, "one sample for 'a.png' on line 2, found x/a, y/a"),
        ("who,age\np1,1", {}, UsageError, "column 'who' to name the samples.*x/a.*found 'p1'"),
        ("x/a,40\ny/a,41", {}, UsageError, "Add the header"),
        ("key,age\nx/a,1", BY_NAME, UsageError, "--metadata-column: .*key, age, found 'name'"),
        ("key,age\nx/a,1,5", {}, DataError, "expected 2 cells on line 2"),
        ("key,age\n", {}, DataError, "only the header"),
        ("", {}, UsageError, "Add such a header"),
        ("key,site\nx/a,é".encode("latin-1"), {}, DataError, "UTF-8"),
        (b"PK\x03\x04\xff", {}, UsageError, "Save it as CSV"),
        ('{"key": "x/a"}\n{"key"', {}, DataError, "on line 2"),
        ("key,p\nx/a,1\nx/a,2", {"group_by": "p"}, UsageError, "one group for 'x/a'"),
    ],
)
def test_a_table_that_cannot_be_joined_stops_the_build(tmp_path, table, options, error, said):
    with pytest.raises(error, match=said):
        described(tmp_path, table, ("x/a", "y/a"), **options)


def test_a_missing_table_stops_the_build(tmp_path):
    with pytest.raises(UsageError, match=r"--metadata: .*none at 'gone\.csv'"):
        read(write(tmp_path, pairs("a")), metadata="gone.csv")


def test_it_gives_groups(tmp_path):
    found = described(tmp_path, "key,Patient\na,07\nb é,8", group_by="patient")
    assert [(e.group, e.metadata) for e in found.entries.values()] == [
        ("07", {"Patient": "07"}),
        ("8", {"Patient": "8"}),
    ]


def test_a_row_for_each_group_is_not_given_to_an_image_of_that_name(tmp_path):
    found = described(tmp_path, "patient,age\n1,40", ("1/2", "1/3", "2/1"), group_by=r"^\d")
    expected = {"patient": 1, "age": 40}
    assert metadata_of(found) == {"1/2": expected, "1/3": expected, "2/1": None}


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("in_folders", [True, False])
def test_it_is_joined_in_parts(tmp_path, in_folders, is_inside):
    keys = [f"s{number}" for number in range(40)]
    files = pairs(*keys)
    if in_folders:
        files = {f"{k}/images/image.png": PHOTO for k in keys}
        files |= {f"{k}/masks/0.png": block() for k in keys}
    rows = [f"{key},p{n // 2},{n},{n},x" for n, key in enumerate(keys[:-3])]
    others = ["s37,p0,0.5,007,x", "s1,,9,,", "s38,p0,,,", "s39,p0,,,"]
    table = tmp_path / ("src/about.csv" if is_inside else "about.csv")
    write(tmp_path / "src", files)
    table.write_text("\n".join(["id,patient,age,code,label", *rows, *others]))
    whole, _ = scanned(tmp_path / "src", metadata=table, group_by="patient")
    with small_limits():
        divided, parts = scanned(tmp_path / "src", metadata=table, group_by="patient")
    assert (divided, parts > 3) == (whole, True)
    entry = next(one for one in whole["samples"] if one.key == "s5")
    assert entry.group == "p2"
    assert json.dumps(entry.metadata) == '{"patient": "p2", "age": 5.0, "code": "5", "label": "x"}'
