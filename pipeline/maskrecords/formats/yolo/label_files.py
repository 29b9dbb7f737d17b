"""A YOLO label file: a class and a box or a polygon on each line."""

import contextlib
import dataclasses
from collections.abc import Iterable

import numpy as np

from maskrecords.errors import SampleError
from maskrecords.sources import texts
from maskrecords.sources.accounting import unread_formats
from maskrecords.sources.entry import Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.storage.local import File

_AS_BOXES = (
    "If the first four numbers are a box, and the rest are keypoints, a confidence or a track's "
    "id, give --yolo-shapes boxes."
)
# Coordinates are shares of the image. Some overhang is usual; more than this means pixels.
_MOST_COORDINATE = 4


@stored_as("YoloFile", "file has_keypoints=is_boxes")
@dataclasses.dataclass(frozen=True)
class YoloFile:
    """A label file. With `is_boxes`, what follows a line's first four numbers is not read."""

    file: File
    is_boxes: bool = False

    def draw(self, frame: Frame, labels: Labels) -> None:
        lines = list(texts.lines_of(texts.decode(self.file.path, frame.files.read(self.file))))
        frame.files.limits.check_instances(self.file.path, len(lines))
        size = np.array(frame.shape[::-1])
        for number, line in lines:
            label, points = self._parse(number, line, frame)
            points = points * size
            if len(points) == 2:
                centre, extent = points
                labels.add_box(label, (*(centre - extent / 2), *(centre + extent / 2)), frame.shape)
            else:
                labels.add_polygons(label, [points], frame.shape)

    def _parse(self, number: int, line: str, frame: Frame) -> tuple[str, np.ndarray]:
        """Returns a line's class and its `[N, 2]` numbers."""

        def fault(expected: str, found: str, fix: str = "Mend that line.") -> SampleError:
            reason = f"expected {expected} on line {number}, found {found}. {fix}"
            return SampleError(self.file.path, reason)

        try:
            first, *numbers = map(float, line.partition("#")[0].split())
        except ValueError:
            expected = "numbers with decimal points, and spaces between"
            if other := unread_formats.by_content(line):
                raise fault(expected, other.name, f"{other.way_out}.") from None
            raise fault(expected, repr(line[:60])) from None
        expected = "a class, then a box's 4 numbers or a polygon's x y pairs"
        if _has_keypoints_from(8, numbers) and not _has_keypoints_from(4, numbers):
            raise fault(expected, "an oriented box with keypoints", "Remove the keypoints.")
        numbers = numbers[:4] if self.is_boxes else numbers
        # No tool puts a corner exactly one image beyond the edge, but 2 marks a visible keypoint.
        if 2 in numbers[4:]:
            raise fault(expected, "keypoints", _AS_BOXES)
        if len(numbers) == 5:
            raise fault(expected, repr(line[:60]), _AS_BOXES)
        if len(numbers) < 4 or len(numbers) % 2 or not first.is_integer() or first < 0:
            raise fault(expected, repr(line[:60]))
        if not all(abs(value) <= _MOST_COORDINATE for value in numbers):
            fix = "Divide them by the image's width and height."
            raise fault("coordinates from 0 to 1", f"{max(numbers, key=abs):g}", fix)
        known = frame.meaning.names
        if known and int(first) not in known:
            fix = "Add its name to the class list."
            raise fault(f"a class from {min(known)} to {max(known)}", f"{first:g}", fix)
        return known.get(int(first), str(int(first))), np.array(numbers).reshape(-1, 2)


def _has_keypoints_from(start: int, numbers: list[float]) -> bool:
    """Whether triples of x, y and a visibility follow the first numbers."""
    flags = set(numbers[start + 2 :: 3])
    return (len(numbers) - start) % 3 == 0 and 2 in flags and flags <= {0, 1, 2}


def may_hold_keypoints(lines: Iterable[str]) -> bool:
    """Whether lines that read as polygons read as well as a box with points inside it."""
    rows = []
    for line in lines:
        with contextlib.suppress(ValueError):
            rows.append([float(number) for number in line.split()[1:]])
    rows = [row for row in rows if len(row) > 4]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) % 2:
        return False
    numbers = np.array(rows)
    centre, size = numbers[:, None, :2], numbers[:, None, 2:4]
    is_in_image = (np.abs(centre - 0.5) + size / 2 <= 0.52).all(axis=(1, 2))
    # Read as a polygon, the width and height are a corner, which seldom lies near the others.
    has_stray_corner = (np.abs(size - centre) > size / 2).any()
    for width in (2, 3):
        if (numbers.shape[1] - 4) % width == 0:
            points = numbers[:, 4:].reshape(len(rows), -1, width)[..., :2]
            is_inside = (np.abs(points - centre) <= 0.6 * size).all(axis=2) | ~points.any(axis=2)
            if has_stray_corner and (is_in_image & (is_inside.mean(axis=1) >= 0.8)).mean() >= 0.9:
                return True
    return False
