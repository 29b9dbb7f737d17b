"""LabelMe: `<stem>.json` with polygons, rectangles or flags, beside the image."""

import json
import os
import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np

from maskrecords import storage
from maskrecords.exporting import outlines
from maskrecords.predicting.writers.writer import ImageCopy, Predicted, Writer

# The release of LabelMe whose form of files this is. It warns of a file without one.
_VERSION = "5.5.0"


class LabelMe(Writer):
    def add(self, one: Predicted) -> list[str]:
        folder, found, name = self.run.folder, one.objects, f"{one.stem}.json"
        flags = {label: label == found.label for label in found.probabilities}
        fields = {"version": _VERSION, "flags": flags, "shapes": list(_shapes(one))}
        height, width = found.shape

        def document(image: str) -> bytes:
            about = {"imagePath": image, "imageData": None}
            size = {"imageHeight": height, "imageWidth": width}
            return json.dumps(fields | about | size).encode()

        if not self.run.options.copies_images:
            return folder.offer(name, document(_path_of_original(one)))
        copy = ImageCopy(one)
        return copy.write_with(name, document(posixpath.basename(copy.name)))


def _path_of_original(one: Predicted) -> str:
    """LabelMe looks for an image from the folder of its JSON file."""
    home = posixpath.dirname(one.run.folder.path(one.stem))
    if one.file_name and os.path.isabs(one.origin) and not storage.is_remote(home):
        return os.path.relpath(one.origin, home)
    return one.file_name or f"{posixpath.basename(one.stem)}.png"


def _shapes(one: Predicted) -> Iterator[dict[str, Any]]:
    """LabelMe's masks include the pixels that an outline passes through."""
    found = one.objects
    for number, (instance, box) in enumerate(zip(found.instances, found.boxes, strict=True), 1):
        if instance.has_mask:
            kind, pieces = "polygon", outlines.inner_polygons(instance.runs)
        else:
            first, last = box[1::-1] + 0.5, box[:1:-1] - 0.5
            corners = np.minimum(
                [first, np.maximum(first, last)], np.array(found.shape[::-1]) - 0.5
            )
            kind, pieces = "rectangle", [np.floor(corners * 100) / 100]
        for points in pieces:
            yield {
                "label": instance.label,
                "points": points.tolist(),
                "group_id": number if pieces[1:] else None,
                "description": "",
                "shape_type": kind,
                "flags": {},
            }
