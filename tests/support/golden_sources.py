"""A small source of each format and each kind of annotation, the same to the byte everywhere."""

import base64
import dataclasses
import json
import pathlib
import struct
import zlib
from typing import NamedTuple

import numpy as np

from maskrecords.layouts import Entry, File, Layout

HEIGHT, WIDTH = 12, 16


def png(pixels):
    """Writes without filters or compression, so that no library's version changes the bytes."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    stream = b"\x78\x01\x01" + struct.pack("<HH", len(rows), len(rows) ^ 0xFFFF) + rows
    colour_type = 2 if pixels.ndim == 3 else 0
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8 * pixels.itemsize, colour_type, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", stream + zlib.adler32(rows).to_bytes(4)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def photo(number):
    values = np.arange(HEIGHT * WIDTH * 3) * (2 * number + 7) % 251
    return png(values.astype(np.uint8).reshape(HEIGHT, WIDTH, 3))


def mask(*values, dtype=np.uint8):
    """Block 0, 1, ... has each of the values, which are numbers or colours."""
    pixels = np.zeros((HEIGHT, WIDTH, *np.shape(values[0])), dtype)
    for number, value in enumerate(values):
        pixels[3 * number : 3 * number + 3, 1 : 3 + number] = value
    return png(pixels)


def one_pixel():
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[0, 0] = 255
    return png(pixels)


def coco(annotations, **category):
    return {
        "images": [
            {"id": 7, "file_name": "a.png", "height": HEIGHT, "width": WIDTH},
            {"id": 8, "file_name": "é.png"},
        ],
        "annotations": [{"image_id": 7, **annotation} for annotation in annotations],
        "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "it's", **category}],
    }


def labelme(**fields):
    shapes = [
        {"label": "cat", "shape_type": "rectangle", "points": [[1, 1], [6, 5]]},
        {"label": "dog", "shape_type": "rectangle", "points": [[8, 6], [12, 9]]},
    ]
    return {"shapes": shapes, "imagePath": "x.png", **fields}


class Corner(NamedTuple):
    row: int
    column: float


@dataclasses.dataclass(frozen=True)
class Dot:
    """A user's annotation that holds every kind of plain value."""

    file: File
    corner: Corner
    size: np.ndarray
    extras: dict

    def draw(self, frame, labels):
        pixels = np.zeros(frame.shape, bool)
        pixels[self.corner.row :, int(self.corner.column) :][: self.size[0], : self.size[1]] = True
        labels.add_mask("dot", pixels)


class Stripe:
    """A user's annotation that is no dataclass, and has a `repr` of its own."""

    def __init__(self, row):
        self.row = row

    def __repr__(self):
        return f"stripe at {self.row}"

    def draw(self, frame, labels):
        labels.add_mask("stripe", np.indices(frame.shape)[0] == self.row)


class Dotted(Layout):
    def scan(self):
        extras = {
            "lists": [[1, 2.5], (None,), (), b"\0'", True],
            "path": pathlib.PurePosixPath("a/b"),
            "numbers": (np.float32(0.5), np.array([0.25, 1.5])),
        }
        for row, file in enumerate(self.source.files):
            dot = Dot(file, Corner(row, 1.0), np.array([2, 3]), extras)
            yield Entry(file.path, (file,), (dot,))
            yield Entry(file.path, annotations=(Stripe(row),))


_VOC_XML = (
    "<annotation><object><name>sign</name><bndbox><xmin>2</xmin><ymin>3</ymin><xmax>9</xmax>"
    "<ymax>8</ymax></bndbox></object></annotation>"
)
_LISTED = {"folder": "a", "key": "k/a", "label": "day", "source_id": 5, "group": "g"}
_PHOTOS = {"images/a.png": photo(0), "images/é.png": photo(1)}

SOURCES = {
    "sample-folders": (
        {
            "a/images/a.png": photo(0),
            "a/masks/cell/0.png": mask(255),
            "a/masks/cell/1.png": one_pixel(),
            "a/masks/__ignore__/0.png": mask(0, 255),
            "b/images/b.png": photo(1),
            "c/images/c.png": photo(2),
            "c/masks/cell/0.png": b"not a picture",
            "d/masks/cell/0.png": mask(255),
        },
        {"size": 6, "max_rejected": 1},
    ),
    "sample-list": (
        {
            "a/images/a.png": photo(0),
            "a/masks/cell/0.png": mask(255),
            "a/masks/cell/1.png": mask(0, 255),
            "samples.jsonl": {**_LISTED, "masks": [{"path": "masks/cell/1.png", "is_crowd": True}]},
        },
        {"size": 8, "resize": "tile", "overlap": 2},
    ),
    "class-values": (
        {
            **_PHOTOS,
            "masks/a.png": mask(1, 2, 255),
            "masks/é.png": mask(2),
            "classes.txt": "background\nroad\ncar",
            "train.txt": "a.png",
            "val.txt": "images/é",
        },
        {"ignore": "255"},
    ),
    "class-colours": (
        {
            **_PHOTOS,
            "masks/a.png": mask((255, 0, 0), (0, 0, 255), (9, 200, 9)),
            "class_dict.csv": "name,r,g,b\nroad,255,0,0\ncar,0,0,255",
        },
        {},
    ),
    "voc": (
        {
            "JPEGImages/2007_000032.png": photo(0),
            "SegmentationClass/2007_000032.png": mask(8, 8, 255, 12),
            "SegmentationObject/2007_000032.png": mask(1, 2, 255),
        },
        {},
    ),
    "cityscapes": (
        {
            "leftImg8bit/train/ulm/ulm_0_leftImg8bit.png": photo(0),
            "gtFine/train/ulm/ulm_0_gtFine_instanceIds.png": mask(7, 26001, 24, dtype=np.uint16),
        },
        {},
    ),
    "coco": (
        {
            **_PHOTOS,
            "annotations/instances_train.json": coco(
                [
                    {"category_id": 1, "segmentation": [[1, 1, 9.5, 2, 4, 10]]},
                    {"category_id": 3, "bbox": [2, 3, 4, 5]},
                    {"category_id": 1, "segmentation": {"size": [12, 16], "counts": "d048Oe4"}},
                    {
                        "category_id": 3,
                        "iscrowd": 1,
                        "segmentation": {"size": [12, 16], "counts": [50, 7, 135]},
                    },
                ]
            ),
        },
        {},
    ),
    "panoptic": (
        {
            **_PHOTOS,
            "panoptic/a.png": mask((5, 1, 0), (6, 0, 2)),
            "panoptic.json": coco(
                [
                    {
                        "file_name": "a.png",
                        "segments_info": [
                            {"id": 261, "category_id": 1},
                            {"id": 131078, "category_id": 3},
                        ],
                    }
                ],
                isthing=0,
            ),
        },
        {},
    ),
    "yolo": (
        {
            **_PHOTOS,
            "labels/a.txt": "0 0.5 0.5 0.25 0.5\n1 0.1 0.1 0.9 0.2 0.4 0.8",
            "data.yaml": "names: [cat, dog]\ntrain: images",
        },
        {},
    ),
    "labelme": (
        {
            "a.png": photo(0),
            "a.json": labelme(flags={"day": True}),
            "b.json": labelme(imageData=base64.b64encode(photo(1)).decode()),
        },
        {},
    ),
    "voc-boxes": ({"a.png": photo(0), "a.xml": _VOC_XML}, {}),
    "rle-csv": (
        {**_PHOTOS, "train.csv": "ImageId,ClassId,EncodedPixels\na.png,2,3 5 20 2\né.png,1,"},
        {},
    ),
    "table": (
        {**_PHOTOS, "m/0.png": mask(1), "t.csv": "path,kind,mask\na.png,x,m/0.png\né.png,y,"},
        {"channels": 1, "depth": 16, "image_format": "raw"},
    ),
    "class-folders": ({"train/cat/1.png": photo(0), "val/dog/1.png": photo(1)}, {}),
    "images": (_PHOTOS, {}),
    "own-layout": ({"a.png": photo(0), "b.png": photo(1)}, {"layout": Dotted}),
}
"""For each source: its files, and the options to build it with."""


def write_golden_source(name, folder, sources=SOURCES):
    files, options = sources[name]
    for path, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"checksum": True, "workers": 0, **options}
