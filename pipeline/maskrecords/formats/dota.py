"""DOTA's oriented boxes: a text file for each image, with four corners and a class on each line."""

import dataclasses
import re
from collections.abc import Iterator

from maskrecords.decoding.limits import Limits
from maskrecords.errors import Rejection
from maskrecords.samples.metadata import cleaned
from maskrecords.sources import texts
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape
from maskrecords.sources.drawings.figures import Polygon, packed
from maskrecords.sources.drawings.shape_files import ShapeFile, ShapeFiles
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.metadata.fields import gathered
from maskrecords.storage.local import File

_LINE = r"((?:[-+]?[\d.]++(?:[eE][-+]?\d+)?[ \t]++){8})([^-+\d\s.].*?)(?:[ \t]++([012]))?[ \t]*"
_SIGNATURE = re.compile(rf"(?m)\W*?({_LINE}\r?$|imagesource:|gsd:)".encode())


def _metres(text: str) -> float | str | None:
    """DOTA writes `null` where it does not know the size of a pixel on the ground."""
    try:
        return None if text.lower() in ("null", "none") else float(text)
    except ValueError:
        return text


@stored_as("DotaFile", "file class_field")
@dataclasses.dataclass(frozen=True)
class _DotaFile(ShapeFile):
    form = "the x and y of four corners, a class and a difficulty on each line"

    def parse(self, data: bytes, limits: Limits) -> Drawing:
        shapes, fields = [], []
        for number, line in texts.lines_of(texts.decode(self.file.path, data)):
            if match := re.fullmatch(_LINE, line):
                outline = Polygon(packed(match[1].split()))
                shapes.append(DrawnShape(match[2], outline, is_crowd=match[3] in ("1", "2")))
            elif heading := re.fullmatch(r"([A-Za-z][\w ]*):\s*(.*)", line):
                fields.append(
                    (heading[1], _metres(heading[2]) if heading[1] == "gsd" else heading[2])
                )
            else:
                raise ValueError(f"{line[:60]!r} on line {number}")
        return Drawing(tuple(shapes), metadata=cleaned(gathered(fields)))

    def draw(self, frame: Frame, labels: Labels) -> None:
        super().draw(frame, labels)
        if difficult := sum(instance.is_crowd for instance in labels.instances):
            labels.tallies["difficult objects marked as crowds (see --crowds)"] = difficult


class Dota(ShapeFiles):
    name = "dota"
    looks_for = "labelTxt/x.txt with four corners and a class on each line"
    tool, annotation = "DOTA", _DotaFile
    refines = ("yolo",)
    extensions = ("txt",)

    def has_signature(self, file: File, start: bytes) -> bool:
        return bool(_SIGNATURE.match(start[:4096]))

    def scan(self) -> Iterator[Entry | Rejection]:
        self.leave(self.source.documents("yaml", "yml"), "The label files name their classes.")
        return super().scan()
