"""A small source of each format that came with format 2, for `golden_sources`' test."""

import base64

import numpy as np
import roifile

from tests.support import arrays
from tests.support.drawn_formats import brush_code, roi_set
from tests.support.golden_sources import HEIGHT, WIDTH, mask, photo

_A = {"a.png": photo(0)}
_POINTS = [[1, 1], [9.5, 2], [4, 10]]
_SIZE = {"height": HEIGHT, "width": WIDTH}
_VOLUME = (np.arange(5 * HEIGHT * WIDTH) * 7 % 251 - 100).astype("<i2").reshape(5, HEIGHT, WIDTH)
_ORGAN = (_VOLUME > 100).astype(np.uint8)

_CVAT = """<annotations><version>1.1</version><image name="a.png" width="16" height="12">
<polygon label="cat" points="1,1;9.5,2;4,10"/><points label="cat" points="1,1"/>
<box label="dog" xtl="2" ytl="3" xbr="8" ybr="7"/><ellipse label="dog" cx="8" cy="6" rx="4" ry="3"/>
<mask label="cat" rle="1, 4, 1" left="2" top="3" width="3" height="2"/></image></annotations>"""


def _task(*values):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    results = [{"from_name": "label", "value": value, **size} for value in values]
    annotation = {"id": 1, "completed_by": 1, "result": results}
    return [{"id": 7, "annotations": [annotation], "data": {"image": "a.png"}}]


def _slice(z):
    return arrays.dicom(_VOLUME[z], 1, z, bits=16, SOPInstanceUID=f"1.3.{z}", RescaleIntercept=-9)


TOOL_SOURCES = {
    "cvat": ({**_A, "annotations.xml": _CVAT}, {}),
    "label-studio": (
        {
            **_A,
            "export.json": _task(
                {"rle": brush_code(_ORGAN[0].astype(int)), "brushlabels": ["cat"]},
                {"x": 50, "y": 50, "radiusX": 20, "radiusY": 30, "ellipselabels": ["dog"]},
            ),
        },
        {},
    ),
    "label-studio-masks": (
        {**_A, "export.json": _task(), "task-7-annotation-1-by-1-tag-cat-0.png": mask(255)},
        {},
    ),
    "supervisely": (
        {
            "img/a.png": photo(0),
            "ann/a.png.json": {
                "size": _SIZE,
                "objects": [
                    {"classTitle": "cat", "points": {"exterior": _POINTS}},
                    {
                        "classTitle": "dog",
                        "bitmap": {"data": base64.b64encode(mask(1)).decode(), "origin": [2, 1]},
                    },
                ],
            },
        },
        {},
    ),
    "sa-1b": (
        {
            **_A,
            "a.json": {
                "image": _SIZE,
                "annotations": [{"segmentation": {"size": [12, 16], "counts": "d048Oe4"}}],
            },
        },
        {},
    ),
    "geojson": (
        {
            **_A,
            "a.geojson": {
                "type": "Feature",
                "geometry": {"type": "MultiPolygon", "coordinates": [[_POINTS]]},
            },
        },
        {},
    ),
    "imagej": ({**_A, "a.zip": roi_set([roifile.ImagejRoi.frompoints(_POINTS, name="cat")])}, {}),
    "dota": ({"images/a.png": photo(0), "labelTxt/a.txt": "4 1 12 4 9 10 1 7 ship 0"}, {}),
    "box-table": ({**_A, "t.csv": "filename,class,xmin,ymin,xmax,ymax\na.png,cat,2,3,8,7"}, {}),
    "folder-lists": (
        {
            f"{name}/{path}": content
            for name in ("cat", "dog")
            for path, content in {**_A, "a.txt": "0 0.5 0.5 0.25 0.5", "classes.txt": name}.items()
        },
        {},
    ),
    "nnunet": (
        {
            "dataset.json": {"labels": {"background": 0, "liver": 1}},
            "imagesTr/a_0000.npy": arrays.npy(_VOLUME),
            "imagesTr/a_0001.npy": arrays.npy(np.where(_VOLUME, _VOLUME / 8, np.nan)),
            "labelsTr/a.npy": arrays.npy(_ORGAN),
        },
        {},
    ),
    "dicom-series": ({f"a/{z}.dcm": _slice(z) for z in range(3)}, {"no_data": -109}),
}
