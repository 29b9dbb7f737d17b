import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.surveys import PHOTO, block, read, write


def encoded(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def document(*shapes, **more):
    return {"shapes": list(shapes), "imagePath": "a.png", "imageData": None, **more}


def rectangle(label, left, right, group=None):
    points = [[right, 1], [left, 0]]
    return {"label": label, "points": points, "shape_type": "rectangle", "group_id": group}


@pytest.mark.parametrize(
    ("kind", "points", "draw"),
    [
        ("polygon", [(30.5, 40.25), (120, 35), (60, 70.75)], lambda pen, xy: pen.polygon(xy, 1, 1)),
        (None, [(-9, 40), (50, -8), (60, 70)], lambda pen, xy: pen.polygon(xy, 1, 1)),
        ("rectangle", [(50, 60), (30, 40)], lambda pen, xy: pen.rectangle(xy[::-1], 1, 1)),
        ("circle", [(50, 40), (62, 45)], lambda pen, xy: pen.ellipse([37, 27, 63, 53], 1, 1)),
        ("point", [(50, 40)], lambda pen, xy: pen.ellipse([45, 35, 55, 45], 1, 1)),
        ("line", [(30, 40), (70, 60)], lambda pen, xy: pen.line(xy, 1, 10)),
        ("linestrip", [(30, 40), (70, 60), (80, 30)], lambda pen, xy: pen.line(xy, 1, 10)),
        ("mask", [(90, 30), (105, 41)], lambda pen, xy: pen.rectangle([91, 30, 92, 32], 1)),
    ],
)
def test_each_shape_equals_a_drawing_on_the_whole_frame(tmp_path, kind, points, draw):
    shape = {"label": "x", "points": points, "shape_type": kind, "mask": encoded(block())}
    canvas = Image.new("L", (100, 80))
    found = read(write(tmp_path, {"a.png": canvas, "a.json": document(shape)}))
    draw(ImageDraw.Draw(canvas), points)
    np.testing.assert_array_equal(found.masks("a"), [np.asarray(canvas) > 0])


def test_groups_ignore_and_background(tmp_path):
    shapes = [rectangle("cat", 0, 1, 0), rectangle("cat", 3, 3), rectangle("cat", 5, 7, 0)]
    shapes += [
        rectangle("dog", 9, 9, 0),
        rectangle("__ignore__", 11, 14),
        rectangle("_background_", 7, 7),
    ]
    shapes += [{"label": "cat", "points": [[1, 1], [2, 2], [4, 4]]}]
    found = read(write(tmp_path, {"a.png": PHOTO, "a.json": document(*shapes), "new.png": PHOTO}))
    assert found.areas == {"a": [("cat", 8), ("cat", 2), ("dog", 2)]}
    assert (found.ignored("a"), found.classes, found.survey.skipped) == (8, ["cat", "dog"], ["new"])
    assert found.labels["a"].tallies == {"degenerate polygons skipped": 1}


def test_images_that_are_embedded_elsewhere_or_missing(tmp_path):
    cat = rectangle("cat", 0, 1)
    files = {"json/a.json": document(cat, imageData=encoded(PHOTO)), "pics/other.png": PHOTO}
    files["json/b.json"] = document(
        cat, imagePath="..\\pics\\other.png", flags={"day": True, "night": False}
    )
    files["json/c.json"] = document(cat, imagePath="gone.png")
    found = read(write(tmp_path, files))
    assert found.areas == {"a": [("cat", 4)], "other": [("cat", 4)]}
    np.testing.assert_array_equal(found.pixels["a"], PHOTO)
    assert found.image_labels["other"] == "day"
    assert "'gone.png'" in found.rejected["json/c.json"]


def test_two_files_for_one_image_are_rejected(tmp_path):
    content = document(rectangle("cat", 0, 1))
    found = read(write(tmp_path, {"a.png": PHOTO, "a.json": content, "a copy.json": content}))
    assert not found.labels
    assert "a copy.json, a.json" in found.rejected["a copy.json"]


def test_another_size_is_reported(tmp_path):
    content = document(rectangle("cat", 0, 1), imageHeight=24, imageWidth=32)
    assert (
        "(24, 32)" in read(write(tmp_path, {"a.png": PHOTO, "a.json": content})).rejected["a.json"]
    )
