"""The files of the default format. Each is stamped, so that no other file is ever replaced.

The stamp is a checksum of the content, so a prediction that someone has edited is kept too.
"""

import colorsys
import contextlib
import functools
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, PngImagePlugin

from maskrecords import storage
from maskrecords.errors import SampleError
from maskrecords.reporting.drawing import COLOURS
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.storage import ownership

STAMP = "maskrecords"
CLASSES = "classes"
"""The note in a class map that lists the names of its ids."""

_GOLDEN_TURN = 0.381966


def suffixes(model: Description) -> list[str]:
    """Returns the suffixes of the files that `encode` gives for this model."""
    task = TASKS[model.task]
    found = [".png"] if task.mask_output else []
    return found if task.unit == "pixel" else [*found, ".json"]


def encode(
    image: str, answer: Mapping[str, np.ndarray], model: Description, *, has_palette: bool = False
) -> dict[str, bytes]:
    """Returns the content of each prediction file for an image, by its suffix."""
    task, files = TASKS[model.task], {}
    if task.mask_output:
        highest = len(answer["classes"]) if task.unit == "object" else len(model.classes) - 1
        names = model.classes if task.unit == "pixel" else ()
        files[".png"] = _png(image, answer[task.mask_output], highest, names, has_palette)

    height, width = answer["size"].tolist()
    report = {"image": image, "height": height, "width": width}
    if task.unit == "image":
        probabilities = dict(zip(model.classes, _rounded(answer["probabilities"]), strict=True))
        label = model.classes[answer["label"]]
        files[".json"] = _json({**report, "label": label, "probabilities": probabilities})
    elif task.unit == "object":
        pixel_boxes = answer["boxes"].astype(float) * (height, width, height, width)
        instances = [
            {
                "id": index + 1,
                "label": model.classes[class_id],
                "score": _rounded(answer["scores"][index]),
                "box": _rounded(answer["boxes"][index]),
                "pixel_box": pixel_boxes[index].round().astype(int).tolist(),
            }
            for index, class_id in enumerate(answer["classes"])
        ]
        files[".json"] = _json({**report, "instances": instances})
    return files


def predicted_image(path: str) -> str | None:
    """Returns the image that a file is a prediction for. Raises if the file is not ours."""
    return ownership.claim(path, _read_stamp, "give another --out")


def _read_stamp(path: str) -> str | None:
    data = storage.read_bytes(path)
    with contextlib.suppress(OSError, SyntaxError, TypeError, AttributeError):
        if path.endswith(".json"):
            report = json.loads(data)
            if report.pop(STAMP) == _checksum(json.dumps(report).encode()):
                return report["image"]
        else:
            # Opened by its own class, a PNG is not held to Pillow's limit on pixels.
            with PngImagePlugin.PngImageFile(io.BytesIO(data)) as png:
                if png.info[STAMP] == _checksum(png.tobytes()):
                    return json.loads(png.info["image"])
    return None


def _png(
    image: str, ids: np.ndarray, highest: int, names: Sequence[str], has_palette: bool
) -> bytes:
    if highest >= 2**16:
        raise SampleError(
            image, f"expected ids that a 16-bit PNG holds, found {highest:,}. Cut the image up."
        )
    pixels = ids.astype(np.uint8 if highest < 2**8 else "<u2", order="C")
    notes = PngImagePlugin.PngInfo()
    notes.add_text(STAMP, _checksum(pixels.data))
    notes.add_text("image", json.dumps(image))
    if names:
        notes.add_text(CLASSES, json.dumps(names))
    file, picture = io.BytesIO(), Image.fromarray(pixels)
    if has_palette and pixels.dtype == np.uint8:
        picture.putpalette(_palette())
    picture.save(file, "PNG", pnginfo=notes)
    return file.getvalue()


@functools.cache
def _palette() -> bytes:
    """Returns black, the colours of overlays, and further ones that all differ."""
    colours: list[tuple[int, ...]] = [(0, 0, 0), *(ImageColor.getrgb(colour) for colour in COLOURS)]
    for step in range(256 - len(colours)):
        shares = colorsys.hsv_to_rgb(step * _GOLDEN_TURN % 1, 0.9 - step % 3 / 5, 1 - step % 2 / 4)
        colours.append(tuple(round(255 * share) for share in shares))
    return np.array(colours, np.uint8).tobytes()


def _json(report: dict[str, Any]) -> bytes:
    stamped = {**report, STAMP: _checksum(json.dumps(report).encode())}
    return json.dumps(stamped, indent=2).encode()


def _checksum(data: bytes | memoryview) -> str:
    return f"{zlib.crc32(data):08x}"


def _rounded(values: np.ndarray) -> Any:
    return values.astype(float).round(6).tolist()
