"""`--metadata` joins by the right column and leaves no group out, whole and in parts alike."""

import contextlib
import json

import pytest

from maskrecords import UsageError
from tests.support.division import scanned, small_limits
from tests.support.surveys import PHOTO, block, read, write

NUMBERS = range(1, 41)


@pytest.fixture(params=["whole", "in parts"])
def scan(request, tmp_path):
    """Returns the samples by key, and the notes."""

    def run(keys, header, rows, stays_divided=True, **options):
        files = {f"images/{key}.png": PHOTO for key in keys}
        src = write(tmp_path / "src", files | {f"masks/{key}.png": block() for key in keys})
        table = tmp_path / "about.csv"
        table.write_text("\n".join([header, *rows]))
        is_divided = request.param == "in parts"
        with small_limits() if is_divided else contextlib.nullcontext():
            found, parts = scanned(src, metadata=table, **options)
        assert parts > 1 or not (is_divided and stays_divided)
        return {one.key: one for one in found["samples"]}, "\n".join(found["notes"])

    return run


@pytest.mark.parametrize(("first", "extension"), [("ID", ".png"), ("No.", ".png"), ("ID", "")])
def test_two_columns_that_name_other_samples_need_the_flag(scan, first, extension):
    table = f"{first},My scan,age", [f"{n},{41 - n}{extension},{141 - n}" for n in NUMBERS]
    with pytest.raises(UsageError, match=f"-column {first} or --metadata-column 'My scan'"):
        scan(NUMBERS, *table)
    samples, _ = scan(NUMBERS, *table, metadata_column="My scan")
    assert [samples[str(n)].metadata["age"] for n in NUMBERS] == [100 + n for n in NUMBERS]


def test_json_lines_with_two_such_columns_need_it_too(scan):
    first, *rows = (json.dumps({"id": n, "scan": f"{41 - n}.png"}) for n in NUMBERS)
    with pytest.raises(UsageError, match="--metadata-column id or --metadata-column scan"):
        scan(NUMBERS, first, rows)


@pytest.mark.parametrize(
    ("header", "row"),
    [("id,scan,age", "{n},{n}.png,{age}"), ("No.,filename,age", "{other},{n}.png,{age}")],
)
def test_columns_that_agree_or_fit_by_chance_do_not(scan, header, row):
    samples, _ = scan(NUMBERS, header, [row.format(n=n, other=41 - n, age=n + 18) for n in NUMBERS])
    assert [samples[str(n)].metadata["age"] for n in NUMBERS] == [n + 18 for n in NUMBERS]


@pytest.mark.parametrize("last", [["40,"], []])
def test_a_sample_without_its_group_stops_the_build(scan, last):
    rows = [f"{n},p{n // 2}" for n in NUMBERS[:-1]]
    with pytest.raises(UsageError, match=r"'patient' for each sample.* 1 sample: 40\..*merged"):
        scan(NUMBERS, "key,patient", [*rows, *last], group_by="patient")


def test_samples_that_are_not_divided_need_no_group(tmp_path):
    files = {
        f"{s}/images/{k}.png": PHOTO for s, k in [("train", "a"), ("train", "b"), ("test", "c")]
    }
    files |= {path.replace("images", "masks"): block() for path in files}
    write(tmp_path, files | {"m.csv": "key,patient\na,p"})
    found, _ = scanned(tmp_path, metadata="m.csv", group_by="patient", exclude=["**/b.png"])
    assert any("gives no group to 1 sample" in note for note in found["notes"])


@pytest.mark.parametrize("group_by", ["patient", "^a*"])
def test_a_source_s_own_empty_groups_get_a_note(tmp_path, group_by):
    table = "path,label,patient\na.png,x,p1\nb.png,y,"
    write(tmp_path, {"a.png": PHOTO, "b.png": PHOTO, "t.csv": table})
    said = "gives no group to 1 sample, so related samples may land in different splits: b."
    assert said in read(tmp_path, group_by=group_by).notes


def test_numbers_fit_names_with_leading_zeros_and_spare_rows_are_counted(scan):
    keys = [f"{3 * n:03}" for n in NUMBERS]
    samples, notes = scan(keys, "image_id,q", [f"{3 * n},{3 * n}" for n in range(43)])
    assert [samples[key].metadata for key in keys] == [{"q": int(key)} for key in keys]
    assert "No sample fits 3 rows of " in notes


def test_zeros_that_tell_samples_apart_are_heeded(scan):
    keys = [*(f"{n:03}" for n in NUMBERS), "07"]
    with pytest.raises(UsageError, match="one sample for '7' on line 8, found 007, 07"):
        scan(keys, "id,q", [f"{n},x" for n in NUMBERS])
    samples, _ = scan(keys, "id,q", ["07,x", "8,y"], stays_divided=False)
    assert [samples[key].metadata for key in ("07", "007", "008")] == [{"q": "x"}, None, {"q": "y"}]


def coco(root, files, table):
    height, width = PHOTO.shape[:2]
    images = [{"id": n, "file_name": f, "height": height, "width": width} for n, f in files.items()]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [0, 0, 2, 2]} for n in files]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "x"}]}
    others = {"coco.json": json.dumps(document), "m.csv": table}
    return read(write(root, dict.fromkeys(files.values(), PHOTO) | others), metadata="m.csv")


def test_coco_s_image_ids_name_samples(tmp_path):
    found = coco(tmp_path, {397133: "000000397133.png", 5: "b.png"}, "image_id,q\n397133,1\n5,2")
    assert [entry.metadata for entry in found.entries.values()] == [{"q": 1}, {"q": 2}]


def test_an_id_that_is_another_image_s_name_stops_the_build(tmp_path):
    with pytest.raises(UsageError, match="one sample for '1' on line 2, found 001, 002"):
        coco(tmp_path, {1: "002.png", 2: "001.png"}, "image_id,q\n1,x")


@pytest.mark.parametrize("options", [{}, {"metadata_column": "id"}])
@pytest.mark.parametrize(("in_key", "in_cell"), [("p{}", "p{}"), ("{:03}", "{}")])
def test_a_column_of_groups_may_have_any_heading(scan, options, in_key, in_cell):
    ages = {f"{in_key.format(n // 2)}_{n}": 50 + n // 2 for n in NUMBERS}
    rows = [f"{in_cell.format(n)},{50 + n}" for n in range(21)]
    samples, notes = scan(ages, "id,age", rows, group_by=r"^(p?\d+)_", **options)
    assert {key: one.metadata["age"] for key, one in samples.items()} == ages
    assert "Its column 'id' names the groups." in notes


@pytest.mark.parametrize(("row", "has_semicolons"), [('a,"1,200"', False), ("a;1,200", True)])
def test_only_a_table_with_semicolons_is_told_to_use_commas(tmp_path, row, has_semicolons):
    files = {"images/a.png": PHOTO, "masks/a.png": block(), "m.csv": f"key{row[1]}cost\n{row}"}
    notes = read(write(tmp_path, files), metadata="m.csv").notes
    assert "with no mark between the thousands" in notes
    assert ("commas between the cells" in notes) == has_semicolons
