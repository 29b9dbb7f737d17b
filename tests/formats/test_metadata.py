"""What a source says of an image besides its labels becomes metadata, of the right type."""

import io
import json

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import tifffile

from tests.support import arrays
from tests.support.division import scanned, small_limits
from tests.support.surveys import PHOTO, SHAPE, block, read, write

IMAGES = {"a.png": PHOTO, "b.png": PHOTO}
SIZE = {"height": SHAPE[0], "width": SHAPE[1]}


def assert_metadata(reading, expected):
    """JSON tells 1 from 1.0 and from true."""
    found = {key: entry.metadata or {} for key, entry in reading.entries.items()}
    assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["40", "-3", "", "NA"], [40, -3, None, None]),
        (",", ["40", "2.50", ".5", "1e-05", "nan"], [40.0, 2.5, 0.5, 1e-05, None]),
        (",", ["TRUE", "false", "n/a"], [True, False, None]),
        (",", ["12", "007"], None),
        (",", ["250.10", "V20", "NA"], None),
        (",", ["NA", "None"], None),
        (",", ["12E3", "1"], None),
        (",", ["+49", "1"], None),
        (",", ["1234567890123456789", "1"], None),
        (",", ["True", "1"], None),
        (",", ["٤٠", "1_000"], None),
        (",", ["1.234"], [1.234]),
        ("\t", ["1,5", "2"], None),
        (";", ["1,5", "1,234", "2"], [1.5, 1.234, 2.0]),
        (";", ["1.5", "1.234"], [1.5, 1.234]),
        (";", ["1.234,5", "\u22122", "12\u00a0345,5"], [1234.5, -2.0, 12345.5]),
        ("\t", ["1,234.5", "\u22120.5"], [1234.5, -0.5]),
        ("\t", ["1,234", "0.5"], None),
        (";", ["1.234", "2"], None),
        (";", ["1,234", "2"], None),
        (";", ["1.234", "2,5"], None),
    ],
)
def test_a_column_has_one_type(tmp_path, separator, cells, values):
    rows = [("path", "kind", "x"), *((f"{n}.png", "k", cell) for n, cell in enumerate(cells))]
    files = {f"{n}.png": PHOTO for n in range(len(cells))}
    found = read(write(tmp_path, files | {"t.csv": "\n".join(map(separator.join, rows))}))
    expected = [{} if value is None else {"x": value} for value in values or cells]
    assert_metadata(found, {str(n): fields for n, fields in enumerate(expected)})


def test_numbers_are_what_pandas_wrote(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"path": [f"{n}.png" for n in range(30)], "kind": "k"})
    frame["x"] = rng.normal(size=30) * 10.0 ** rng.integers(-20, 20, 30)
    frame["n"], frame["is"] = rng.integers(-(10**14), 10**14, 30), rng.random(30) < 0.5
    write(tmp_path, dict.fromkeys(frame["path"], PHOTO[:1]))
    expected = dict(zip(map(str, range(30)), frame.iloc[:, 2:].to_dict("records"), strict=True))
    for form in ({}, {"sep": ";", "decimal": ","}):
        assert_metadata(read(write(tmp_path, {"t.csv": frame.to_csv(**form)})), expected)


def test_a_column_that_is_nearly_numbers_is_named(tmp_path):
    table = "path,kind,age,age,patient,polygon\na.png,x,40,1,p,1 2\nb.png,x,>89,2,q,"
    write(tmp_path, IMAGES | {"t.csv": table})
    found = read(tmp_path, group_by="patient", layout="table")
    assert found.entries["a"].metadata == {"age": "40", "age_2": 1, "patient": "p"}
    assert "'age' is text, since it has '>89' among its numbers" in found.notes
    assert "not read: polygon in the table." in found.notes


def test_a_dataframe_keeps_its_own_types(tmp_path):
    frame = pd.DataFrame(
        {
            "path": ["a.png", "b.png"],
            "label": ["x", "y"],
            "code": ["1", None],
            "age": pd.array([None, 3], "Int64"),
            "seen": pd.to_datetime(["2024-01-02", None]),
            "vector": [np.ones(2), np.zeros(2)],
            "pixels": [PHOTO, PHOTO],
        }
    )
    found = read(frame, images=write(tmp_path, IMAGES))
    first = {"code": "1", "seen": "2024-01-02T00:00:00", "vector": [1.0, 1.0]}
    assert_metadata(found, {"a": first, "b": {"age": 3, "vector": [0.0, 0.0]}})
    assert "not read: pixels in the table" in found.notes


@pytest.mark.parametrize(
    ("heading", "cells"), [("EncodedPixels", "1 3"), ("xmin,ymin,xmax,ymax", "1,1,4,4")]
)
def test_rows_of_one_image_give_what_they_agree_on(tmp_path, heading, cells):
    rows = [f"{name},{cells},{rest}" for name, rest in (("a", "4,1"), ("a", ",2"), ("b", "5,3"))]
    found = read(write(tmp_path, IMAGES | {"t.csv": "\n".join([f"id,{heading},age,n", *rows])}))
    assert_metadata(found, {"a": {"age": 4}, "b": {"age": 5, "n": 3}})
    assert [len(areas) for areas in found.areas.values()] == [2, 1]
    assert "'n' is left out of 1 sample whose rows disagree on it: a." in found.notes


def test_a_column_s_type_holds_for_every_table_and_part(tmp_path):
    files = {f"images/s{n}.png": PHOTO for n in range(60)}
    rows = [f"s{n},k,{n},{n}" for n in range(60)]
    rows[17], rows[59] = "s17,k,17.5,17", "s59,k,59,059"
    for name, own in (("train.csv", rows[:50]), ("val.csv", rows[50:])):
        files[name] = "\n".join(["id,kind,age,code", *own])
    whole, _ = scanned(write(tmp_path, files))
    with small_limits():
        divided, parts = scanned(tmp_path)
    assert (divided, parts > 3) == (whole, True)
    kinds = {tuple(map(type, entry.metadata.values())) for entry in divided["samples"]}
    assert kinds == {(float, str)}


def cvat(*images):
    body = (f'<image name="{n}.png">{tags}</image>' for n, tags in zip("ab", images, strict=True))
    return f"<annotations><version>1.1</version>{''.join(body)}</annotations>"


def tag(label, **attributes):
    parts = (f'<attribute name="{name}">{text}</attribute>' for name, text in attributes.items())
    return f'<tag label="{label}">{"".join(parts)}</tag>'


def via(name, **attributes):
    return {name: {"filename": name, "regions": [], "file_attributes": attributes}}


def supervisely(*tags):
    return {"size": SIZE, "objects": [], "tags": list(tags)}


def task(number, name, **data):
    done = [{"id": number, "completed_by": 1, "result": []}]
    return {"id": number, "data": {"image": name, **data}, "annotations": done}


COCO_IMAGES = [
    {"id": 1, "file_name": "a.png", "license": 0, "neg_category_ids": [], "coco_url": "", **SIZE},
    {"id": 2, "file_name": "b.png", "label": 3, "metadata": {"site": "7"}},
]
SOURCES = {
    "coco": (
        IMAGES | {"c.json": {"images": COCO_IMAGES, "categories": []}},
        {"a": {"license": 0, "neg_category_ids": []}, "b": {"label": 3, "site": "7"}},
    ),
    "one-hot-table": (
        IMAGES | {"t.csv": "filename,cat,dog,age\na.png,1,0,7\nb.png,0,1,8"},
        {"a": {"age": 7}, "b": {"age": 8}},
    ),
    "sample-folders": (
        {
            "a/images/a.png": PHOTO,
            "a/masks/0.png": block(),
            "samples.jsonl": {"folder": "a", "age": 4, "metadata": {"site": "1"}},
        },
        {"a": {"age": 4, "site": "1"}},
    ),
    "labelme": (
        {"a.png": PHOTO, "a.json": {"shapes": [], "flags": {"day": True, "wet": False}, "by": "x"}},
        {"a": {"day": True, "wet": False, "by": "x"}},
    ),
    "via": (
        IMAGES | {"v.json": via("a.png", age="40", site="007", label="x") | via("b.png", site="1")},
        {"a": {"age": 40, "site": "007"}, "b": {"site": "1"}},
    ),
    "cvat": (
        IMAGES | {"c.xml": cvat(tag("scan", age=40, by="x") + tag("wet", by="y"), tag("train"))},
        {
            "a": {"scan": True, "wet": True, "age": 40, "scan_by": "x", "wet_by": "y"},
            "b": {"scan": False, "wet": False},
        },
    ),
    "supervisely": (
        {
            **{f"d/img/{name}": PHOTO for name in IMAGES},
            "d/ann/a.png.json": supervisely({"name": "wet"}, {"name": "age", "value": 0}),
            "d/ann/b.png.json": supervisely(*({"name": "by", "value": v} for v in "xy")),
            "d/meta/b.png.json": {"site": "1"},
            "meta.json": {"classes": [], "tags": [{"name": "wet", "value_type": "none"}]},
        },
        {"d/a": {"wet": True, "age": 0}, "d/b": {"wet": False, "by": ["x", "y"], "site": "1"}},
    ),
    "label-studio": (
        IMAGES | {"t.json": [task(1, "a.png", age=0, site="7"), task(2, "b.png")]},
        {"a": {"age": 0, "site": "7"}, "b": {}},
    ),
    "label-studio as CSV": (
        IMAGES
        | {"t.csv": "id,image,annotation_id,annotator,age,choice\n1,a.png,1,1,0,x\n2,b.png,2,1,,y"},
        {"a": {"age": 0}, "b": {}},
    ),
    "dota": (
        {"a.png": PHOTO, "a.txt": "imagesource:GoogleEarth\ngsd:0.5\n1 1 5 1 5 5 1 5 ship 0"},
        {"a": {"imagesource": "GoogleEarth", "gsd": 0.5}},
    ),
    "sa-1b": (
        {"a.png": PHOTO, "a.json": {"image": {"image_id": 5, **SIZE}, "annotations": []}},
        {"a": {"image_id": 5}},
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_format_s_other_fields(tmp_path, name):
    files, expected = SOURCES[name]
    found = read(write(tmp_path, files))
    assert found.survey.layout == name.split()[0]
    assert_metadata(found, expected)
    assert "not read" not in found.notes


def test_what_annotators_disagree_on_is_not_taken_from_the_first(tmp_path):
    rows = [
        {"id": 1, "image": "a.png", "annotation_id": n, "annotator": n, "age": 4, "rating": n}
        for n in (1, 2)
    ]
    found = read(write(tmp_path, {"a.png": PHOTO, "t.json": rows}), annotator="2")
    assert_metadata(found, {"a": {"age": 4}})
    assert "not read: rating where annotations disagree" in found.notes


STACK = np.arange(20 * 6 * 8, dtype=np.uint16).reshape(20, 6, 8)


def nifti_in(unit):
    image = nibabel.Nifti1Image(STACK.T, np.diag([0.7, 0.5, 1.2, 1]))
    image.header.set_xyzt_units(unit)
    return image.to_bytes()


def geotiff(keys):
    tags = [(33550, "d", 3, (10, 20, 0)), (34735, "H", 8, (1, 1, 0, 1, *keys))]
    return arrays.saved(tifffile.imwrite, STACK[0], extratags=tags)


IMAGEJ = {"imagej": True, "resolution": (1 / 0.25, 1 / 0.5)}
OME = {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}
IN_CM = {"resolution": (10, 20), "resolutionunit": "CENTIMETER"}


@pytest.mark.parametrize(
    ("name", "data", "options", "spacing", "between"),
    [
        ("a.nii", nifti_in("mm"), {}, [0.5, 0.7], 1.2),
        ("a.nii", nifti_in("micron"), {"slice_axis": 0}, [0.0012, 0.0005], 0.0007),
        (
            "a.tif",
            arrays.tiff(STACK, **IMAGEJ, metadata={"axes": "ZYX", "unit": "um", "spacing": 2}),
            {},
            [0.0005, 0.00025],
            0.002,
        ),
        (
            "a.tif",
            arrays.tiff(STACK, **IMAGEJ, metadata={"axes": "TYX", "unit": "mm", "spacing": 2}),
            {},
            [0.5, 0.25],
            None,
        ),
        ("a.tif", arrays.tiff(STACK, ome=True, metadata=OME), {}, [0.0005, 0.00025], None),
        ("a.tif", arrays.tiff(STACK[0], **IN_CM), {}, [0.5, 1], None),
        (
            "a.tif",
            arrays.saved(tifffile.imwrite, STACK[0], extratags=[(274, "H", 1, 6)], **IN_CM),
            {},
            [1, 0.5],
            None,
        ),
        ("a.tif", arrays.tiff(STACK[0], resolution=(72, 72)), {}, None, None),
        ("a.tif", arrays.tiff(STACK[0], **IMAGEJ, metadata={"unit": "pixel"}), {}, None, None),
        ("a.tif", geotiff((3076, 0, 1, 9001)), {}, [20_000, 10_000], None),
        ("a.tif", geotiff((1024, 0, 1, 2)), {}, None, None),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_spacing_is_in_millimetres_along_the_stored_axes(
    tmp_path, name, data, options, spacing, between
):
    samples, _ = arrays.decode(write(tmp_path, {name: data}), **options)
    found = next(iter(samples.values())).metadata
    assert (found.get("spacing"), found.get("slice_spacing")) == (spacing, between)


def test_dicom_tells_of_the_scan_and_not_of_the_patient(tmp_path):
    person = {"PatientName": "Doe^Jo", "PatientID": "17", "PatientAge": "040Y", "PatientSex": "F"}
    fields = person | {"PixelSpacing": [0.5, 0.7], "SliceThickness": 1, "StudyDate": "20240102"}
    files = {f"a/{z}.dcm": arrays.dicom(STACK[z], 1, z, **fields) for z in range(3)}
    samples, _ = arrays.decode(write(tmp_path, files))
    assert samples["a@z0001"].metadata == {
        "spacing": [0.5, 0.7],
        "slice_spacing": 2.5,
        "modality": "CT",
        "slice_thickness": 1,
    }


def test_a_faulty_spacing_costs_no_image(tmp_path):
    data = arrays.dicom(STACK[0], SliceThickness="1.25").replace(b"1.25", b"thin")
    assert b"thin" in pydicom.dcmread(io.BytesIO(data)).get_item("SliceThickness").value
    broken = arrays.tiff(STACK[0], ome=True, metadata=OME | {"axes": "YX"})
    files = {"a.dcm": data, "b.tif": broken.replace(b'X="0.25"', b'X="wide"')}
    samples, _ = arrays.decode(write(tmp_path, files))
    assert [samples[key].metadata for key in "ab"] == [{"modality": "CT"}, {}]


def test_nnu_net_s_file_of_a_stack_s_spacing(tmp_path):
    stack = {"metadata": {"axes": "ZYX"}}
    files = {
        "dataset.json": {"labels": {"background": 0, "cell": 1}},
        "imagesTr/a_0000.tif": arrays.tiff(STACK, **stack),
        "imagesTr/a.json": {"spacing": [3, 0.5, 0.7]},
        "labelsTr/a.tif": arrays.tiff(STACK % 2, **stack),
    }
    found = read(write(tmp_path, files))
    assert_metadata(found, {"a": {"spacing": [0.5, 0.7], "slice_spacing": 3.0}})
    assert found.counts.unused == 0
