"""The exports of labelling tools. Each mask is compared with what another library fills."""

import base64
import io
import json
import zlib

import cv2
import numpy as np
import pytest
import roifile
from numpy.testing import assert_array_equal
from pycocotools import mask as coco_masks

from maskrecords.errors import DataError, UsageError
from maskrecords.samples import runs
from tests.support import formats
from tests.support.arrays import decode, npy, scan, tiff, volume_in
from tests.support.drawn_formats import DRAWN_WRITERS, brush_code, roi_set
from tests.support.surveys import PHOTO, SHAPE, block, read, with_palette, write

HEIGHT, WIDTH = SHAPE
TRIANGLE = [[1.3, 1.1], [14.2, 3.7], [5.4, 10.6]]
ROWS, COLUMNS = np.indices(SHAPE) + 0.5
BLOB = (np.random.default_rng(0).random(SHAPE) < 0.4) & (ROWS > 2) & (COLUMNS > 3)


def as_coco_fills(points):
    code = coco_masks.frPyObjects([np.ravel(points).astype(float).tolist()], *SHAPE)
    return coco_masks.decode(code)[..., 0] > 0


def centres_inside(points):
    outline = np.array(points, np.float32)
    centres = zip(COLUMNS.ravel(), ROWS.ravel(), strict=True)
    return np.reshape([cv2.pointPolygonTest(outline, at, False) > 0 for at in centres], SHAPE)


def assert_masks(reading, *expected):
    assert not reading.rejected
    assert_array_equal(reading.masks("a"), expected)


@pytest.mark.parametrize("layout", DRAWN_WRITERS)
def test_the_limit_on_instances_holds_for_each(tmp_path, layout):
    scene = formats.random_scene(np.random.default_rng(0))
    rejected = read(write(tmp_path, DRAWN_WRITERS[layout](scene)), max_instances=1).rejected
    assert len(rejected) == sum(len(shot.things) > 1 for shot in scene.shots) > 0
    assert all("--max-instances" in reason for reason in rejected.values())


def cvat(root, *shapes, **options):
    image = f'<image name="a.png" width="{WIDTH}" height="{HEIGHT}">{"".join(shapes)}</image>'
    text = f"<annotations><version>1.1</version>{image}</annotations>"
    return read(write(root, {"annotations.xml": text, "images/a.png": PHOTO}), **options)


def test_cvats_shapes(tmp_path):
    points = ";".join(f"{x},{y}" for x, y in TRIANGLE)
    reading = cvat(
        tmp_path,
        f'<polygon label="a" points="{points}"/>',
        '<mask label="b" rle="1, 3, 2" left="4" top="2" width="3" height="2"/>',
        '<ellipse label="c" cx="8.2" cy="5.9" rx="5" ry="2" rotation="30"/>',
        '<box label="d" xtl="4" ytl="4" xbr="12" ybr="8" rotation="30"/>',
        '<points label="e" points="1,1"/><tag label="day"/>',
    )
    brush = np.zeros(SHAPE, bool)
    brush[2, 5:7] = brush[3, 4] = True
    ellipse = cv2.ellipse(np.zeros(SHAPE, np.uint8), (8, 6), (5, 2), 30, 0, 360, 1, -1)
    box = as_coco_fills(cv2.boxPoints(((8, 6), (8, 4), 30)))
    assert_masks(reading, as_coco_fills(TRIANGLE), brush, ellipse, box)
    assert reading.image_labels == {"a": "day"}
    assert reading.labels["a"].tallies == {"points skipped for having no area": 1}


def test_cvats_groups_are_one_object_and_its_background_erases(tmp_path):
    def square(label, left, more):
        points = f"{left},0;{left + 4},0;{left + 4},4;{left},4"
        return f'<polygon label="{label}" points="{points}" {more}/>'

    parts = square("a", 0, 'group_id="1"'), square("a", 8, 'group_id="1"')
    assert cvat(tmp_path, *parts, square("background", 3, 'z_order="1"')).areas == {
        "a": [("a", 28)]
    }


def test_cvats_video_export_is_refused_with_the_one_to_make(tmp_path):
    files = {"annotations.xml": "<annotations><version/><track id='0'/></annotations>"}
    with pytest.raises(UsageError, match="CVAT for images"):
        read(write(tmp_path, files | {"a.png": PHOTO}))


def task(*submissions):
    def result(value):
        return {
            "from_name": "l",
            "original_width": WIDTH,
            "original_height": HEIGHT,
            "value": value,
        }

    annotations = [
        {"id": n, "completed_by": n, "updated_at": f"202{n}", "result": list(map(result, values))}
        for n, values in enumerate(submissions, 1)
    ]
    return [
        {"id": 7, "annotations": annotations, "data": {"image": "/data/upload/1/0fe3a1b2-a.png"}}
    ]


def test_label_studios_regions(tmp_path):
    percents = (100 * np.array(TRIANGLE) / (WIDTH, HEIGHT)).tolist()
    values = [
        {"rle": brush_code(BLOB), "format": "rle", "brushlabels": ["a"]},
        {"points": percents, "polygonlabels": ["b"]},
        {"x": 50, "y": 50, "radiusX": 30, "radiusY": 25, "ellipselabels": ["c"]},
        {"x": 25, "y": 0, "width": 50, "height": 25, "rotation": 90, "rectanglelabels": ["d"]},
    ]
    reading = read(write(tmp_path, {"export.json": task(values), "a.png": PHOTO}))
    ellipse = ((COLUMNS - 8) / 4.8) ** 2 + ((ROWS - 6) / 3) ** 2 < 1
    box = (COLUMNS > 1) & (COLUMNS < 4) & (ROWS < 8)
    assert_masks(reading, BLOB, as_coco_fills(TRIANGLE), ellipse, box)


def test_label_studios_table_as_a_spreadsheet_saves_it(tmp_path):
    table = "sep=;\nannotation_id;annotator;id;image;choice\n1;1;7;/data/upload/1/a.png;cat"
    reading = read(write(tmp_path, {"export.csv": table, "a.png": PHOTO}))
    assert (reading.survey.layout, reading.image_labels) == ("label-studio", {"a": "cat"})


def test_label_studios_annotators_are_asked_about(tmp_path):
    both = [[{"rle": brush_code(mask), "brushlabels": ["a"]}] for mask in (BLOB, ~BLOB)]
    src = write(tmp_path, {"export.json": task(*both), "a.png": PHOTO})
    with pytest.raises(UsageError, match="--annotator latest"):
        read(src)
    assert_masks(read(src, annotator="1"), BLOB)
    assert_masks(read(src, annotator="latest"), ~BLOB)


def test_label_studios_mask_files_need_its_json(tmp_path):
    files = {"images/a.png": PHOTO, "masks/task-7-annotation-1-by-1-tag-cell-0.png": block()}
    files["images/b.png"] = PHOTO
    with pytest.raises(UsageError, match="Export the project as JSON too"):
        read(write(tmp_path, files))
    assert read(write(tmp_path, {"export.json": task([])})).areas["a"] == [("cell", 6)]
    stray = "masks/task-8-annotation-2-by-1-tag-cell-0.png"
    assert "of the task 8" in read(write(tmp_path, {stray: block()})).rejected[stray]


def test_the_missing_pixels_of_label_studios_mask_file_are_ignored(tmp_path):
    mask = npy(np.where(ROWS < 1, np.nan, BLOB * 255.0))
    files = {"a.png": PHOTO, "export.json": task([]), "task-7-annotation-1-by-1-tag-a-0.npy": mask}
    reading = read(write(tmp_path, files))
    assert_masks(reading, BLOB)
    assert_array_equal(runs.to_mask(*reading.labels["a"].ignore, SHAPE), ROWS < 1)


def test_an_uploaded_copy_finds_its_original_unless_another_copy_does_too(tmp_path):
    names = ["0fe3a1b2-a.png", "11111111__b.png", "22222222-b.png"]
    document = {
        "images": [{"id": n, "file_name": f"images/{name}"} for n, name in enumerate(names)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 1, 2, 3]} for n in range(3)],
        "categories": [{"id": 1, "name": "cell"}],
    }
    files = {"result.json": document, "images/a.png": PHOTO, "images/b.png": PHOTO}
    reading = read(write(tmp_path, files))
    assert [areas for areas in reading.areas.values() if areas] == [[("cell", 6)]]
    assert len(reading.rejected) == 2


def via(root, *regions, **options):
    regions = [{"shape_attributes": shape, "region_attributes": rest} for shape, rest in regions]
    document = {"a.png1": {"filename": "a.png", "regions": regions}}
    return read(write(root, {"via.json": document, "a.png": PHOTO}), **options)


def test_vias_class_is_asked_for_among_several_attributes(tmp_path):
    circle = {"name": "circle", "cx": 8, "cy": 6, "r": 4}, {"kind": "a", "state": {"ripe": True}}
    with pytest.raises(UsageError, match="--class-field state"):
        via(tmp_path, circle)
    reading = via(tmp_path, circle, class_field="state")
    assert reading.classes == ["ripe"]
    assert_masks(reading, np.hypot(COLUMNS - 8, ROWS - 6) < 4)


def test_lines_are_filled_only_on_request(tmp_path):
    xs, ys = np.transpose(TRIANGLE).tolist()
    line = {"name": "polyline", "all_points_x": xs, "all_points_y": ys}, {}
    with pytest.raises(DataError, match="--lines fill"):
        via(tmp_path, line)
    assert_masks(via(tmp_path, line, lines="fill"), as_coco_fills(TRIANGLE))


def test_superviselys_bitmaps_and_holes(tmp_path):
    stream = io.BytesIO()
    bitmap = with_palette(BLOB[2:, 3:].astype(np.uint8), [[0, 0, 0], [255, 255, 255]])
    bitmap.save(stream, "PNG", transparency=0)
    data = base64.b64encode(zlib.compress(stream.getvalue())).decode()
    outer, hole = [[1, 1], [14, 2], [9, 11]], [[6, 3], [10, 4], [8, 7]]
    objects = [
        {"classTitle": "a", "geometryType": "bitmap", "bitmap": {"data": data, "origin": [3, 2]}},
        {
            "classTitle": "b",
            "geometryType": "polygon",
            "points": {"exterior": outer, "interior": [hole]},
        },
    ]
    document = {"size": {"height": HEIGHT, "width": WIDTH}, "tags": [], "objects": objects}
    reading = read(write(tmp_path, {"ann/a.png.json": document, "img/a.png": PHOTO}))
    filled = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [np.array(outer)], 1)
    assert_masks(reading, BLOB, cv2.fillPoly(filled, [np.array(hole)], 0))


def test_sa_1b(tmp_path):
    code = coco_masks.encode(np.asfortranarray(BLOB, np.uint8))
    annotation = {"segmentation": {**code, "counts": code["counts"].decode()}}
    document = {"annotations": [annotation], "image": {"height": HEIGHT, "width": WIDTH}}
    assert_masks(read(write(tmp_path, {"a.json": document, "a.png": PHOTO})), BLOB)


def test_lvis_names_its_images_by_url(tmp_path):
    document = {
        "images": [{"id": 1, "coco_url": "http://example.com/val2017/a.png"}],
        "annotations": [
            {"image_id": 1, "category_id": 3, "segmentation": [np.ravel(TRIANGLE).tolist()]}
        ],
        "categories": [{"id": 3, "name": "cup"}],
    }
    reading = read(write(tmp_path, {"lvis_v1_val.json": document, "val2017/a.png": PHOTO}))
    assert_array_equal([reading.masks(key) for key in reading.entries], [[as_coco_fills(TRIANGLE)]])


def feature(rings, name="a", **geometry):
    geometry = {"type": "Polygon", "coordinates": rings, **geometry}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"classification": {"name": name}},
    }


def test_qupaths_polygons_cover_the_pixels_whose_centres_they_enclose(tmp_path):
    hole = [[5.1, 3.25], [9.3, 4.1], [6.2, 7.3]]
    features = [feature([TRIANGLE, hole]), feature([hole], "Ignore*")]
    reading = read(write(tmp_path, {"a.geojson": features, "a.png": PHOTO}))
    assert_masks(reading, centres_inside(TRIANGLE) & ~centres_inside(hole))
    assert reading.ignored("a") == centres_inside(hole).sum()


def test_qupaths_names_of_objects_are_asked_about(tmp_path):
    named = {**feature([TRIANGLE]), "properties": {"name": "Region1"}}
    with pytest.raises(UsageError, match="--class-field none"):
        read(write(tmp_path, {"a.geojson": [named], "a.png": PHOTO}))


def test_geojson_on_a_map_is_rejected(tmp_path):
    files = {"a.geojson": [feature([(np.array(TRIANGLE) + 5e5).tolist()])], "a.png": PHOTO}
    assert "map coordinates" in read(write(tmp_path, files)).rejected["a.geojson"]


def test_a_roi_is_classed_by_its_own_name_or_its_files_but_not_by_its_images(tmp_path):
    def roi(name):
        found = roifile.ImagejRoi.frompoints(TRIANGLE)
        found.name = name
        return found.tobytes()

    files = {"a.roi": roi("a"), "b_roi.roi": roi(""), "c/cell-1.roi": roi(""), "c/2.roi": roi("x")}
    areas = read(write(tmp_path, files | {f"{name}.png": PHOTO for name in "abc"})).areas
    classes = {key: [name for name, _ in found] for key, found in areas.items()}
    assert classes == {"a": ["object"], "b": ["object"], "c": ["x", "cell"]}


def test_an_overlay_inside_a_tiff_is_warned_of(tmp_path):
    overlay = {"Overlays": [roifile.ImagejRoi.frompoints(TRIANGLE).tobytes()]}
    samples, _ = decode(write(tmp_path, {"a.tif": tiff(block(), imagej=True, metadata=overlay)}))
    assert "overlay is not read" in samples["a"].warnings[0]


def test_imagejs_rois(tmp_path):
    oval = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, left=2, top=1, right=12, bottom=8)
    files = {"a_rois.zip": roi_set([roifile.ImagejRoi.frompoints(TRIANGLE), oval]), "a.png": PHOTO}
    expected = ((COLUMNS - 7) / 5) ** 2 + ((ROWS - 4.5) / 3.5) ** 2 < 1
    assert_masks(read(write(tmp_path, files)), centres_inside(TRIANGLE), expected)


@pytest.mark.parametrize(
    ("name", "on_slice", "flat"),
    [
        ("a.zip", *(roi_set([roifile.ImagejRoi.frompoints(TRIANGLE, z=z)]) for z in (2, None))),
        (
            "a.geojson",
            [feature([TRIANGLE], plane={"c": -1, "z": 2, "t": 0})],
            [feature([TRIANGLE])],
        ),
    ],
    ids=["imagej", "qupath"],
)
def test_shapes_on_a_stack_lie_on_their_own_slices(tmp_path, name, on_slice, flat):
    stack = tiff(scan(0)[0], imagej=True, metadata={"axes": "ZYX"})
    _, masks = volume_in(decode(write(tmp_path, {"a.tif": stack, name: on_slice}))[0], "a")
    assert_array_equal(masks, [centres_inside(TRIANGLE) & (z == 2) for z in range(6)])
    assert "each of its 6 slices" in read(write(tmp_path, {name: flat})).rejected["a.tif"]


def test_dotas_difficult_objects_are_crowds(tmp_path):
    text = "gsd:0.1\n2 1 14 4 13 9 1 6 ship 1\n"
    reading = read(write(tmp_path, {"labelTxt/a.txt": text, "images/a.png": PHOTO}))
    assert_masks(reading, as_coco_fills([2, 1, 14, 4, 13, 9, 1, 6]))
    assert reading.labels["a"].instances[0].is_crowd


def test_a_box_that_fits_its_image_in_two_ways_is_asked_about(tmp_path):
    src = write(tmp_path, {"boxes.csv": "filename,x,y,w,h\na.png,6,5,4,2", "a.png": PHOTO})
    with pytest.raises(UsageError, match="--box-format cxcywh"):
        read(src)
    for name, box in (("xywh", (5, 6, 7, 10)), ("cxcywh", (4, 4, 6, 8))):
        assert read(src, box_format=name).labels["a"].instances[0].pixel_box == box


def test_a_one_hot_table_gives_each_image_the_class_that_is_marked(tmp_path):
    rows = [f"{n}.png, {n % 2}, {1 - n % 2}" for n in range(20)]
    files = {"_classes.csv": "\n".join(["filename, cat, dog", *rows, "20.png, 1, 1"])}
    reading = read(write(tmp_path, files | {f"{n}.png": PHOTO for n in range(21)}))
    assert reading.image_labels == {str(n): "cat" if n % 2 else "dog" for n in range(20)}
    assert "mark just one" in "".join(reading.rejected.values())


def test_a_column_that_is_always_one_is_no_class(tmp_path):
    table = "filename,is_sharp,is_cropped\na.png,1.0E+00,0\nb.png,1,FALSE"
    write(tmp_path, {"facts.csv": table, "a.png": PHOTO, "b.png": PHOTO})
    with pytest.raises(UsageError, match="a table that says something of each image"):
        read(tmp_path)
    assert read(tmp_path / "facts.csv").image_labels == {"a": "is_sharp", "b": "is_sharp"}


def test_mvtecs_folders_name_the_defects(tmp_path):
    files = dict.fromkeys(("train/good/0.png", "test/good/0.png", "test/crack/0.png"), PHOTO)
    reading = read(write(tmp_path, files | {"ground_truth/crack/0_mask.png": block()}))
    assert reading.areas == {"train/good/0": [], "test/good/0": [], "test/crack/0": [("crack", 6)]}


def test_each_folder_may_have_a_class_list_of_its_own(tmp_path):
    files = {}
    for folder, names in (("x", "cat\ndog"), ("y", "dog\nfox")):
        files |= {
            f"{folder}/classes.txt": names,
            f"{folder}/a.txt": "1 .5 .5 .5 .5",
            f"{folder}/a.png": PHOTO,
        }
    assert read(write(tmp_path, files)).areas == {"x/a": [("dog", 48)], "y/a": [("fox", 48)]}


def test_an_export_that_is_cut_short_stops_the_build_and_names_the_file(tmp_path):
    text = json.dumps(task([{"rle": brush_code(BLOB)}]))
    with pytest.raises(DataError, match=r"export\.json: expected"):
        read(write(tmp_path, {"export.json": text[:-30], "a.png": PHOTO}))
