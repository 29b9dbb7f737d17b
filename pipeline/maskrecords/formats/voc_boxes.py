"""Pascal VOC's XML files of boxes, one per image, as LabelImg and Roboflow write them."""

import contextlib
import dataclasses
from collections.abc import Iterator
from xml.etree import ElementTree

from maskrecords.errors import Rejection, SampleError
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Layout, Rank
from maskrecords.sources.matching.label_files import pair_label_files
from maskrecords.sources.source import choose_files
from maskrecords.storage.local import File

_MOST_PROBED = 200
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


@stored_as("VocFile", "file")
@dataclasses.dataclass(frozen=True)
class VocFile:
    """An XML file, whose boxes count pixels from 1 and include their last row and column."""

    file: File

    def draw(self, frame: Frame, labels: Labels) -> None:
        try:
            root = ElementTree.fromstring(frame.files.read(self.file))
            sides = (root.findtext(f"size/{side}") or 0 for side in ("height", "width"))
            height, width = (int(float(side)) for side in sides)
            if height and width:
                frame.check_shape(self.file.path, (height, width))
            objects = root.findall("object")
            frame.files.limits.check_instances(self.file.path, len(objects))
            for one in objects:
                name = (one.findtext("name") or "").strip()
                corners = [one.findtext(f"bndbox/{corner}") or "" for corner in _CORNERS]
                if not name or not all(corners):
                    raise ValueError("an object that lacks them")
                left, top, right, bottom = map(float, corners)
                labels.add_box(name, (left - 1, top - 1, right, bottom), frame.shape)
        except (ElementTree.ParseError, ValueError, OverflowError) as error:
            raise SampleError(
                self.file.path,
                f"expected VOC's XML, with a name and a bndbox for each object, found {error}. "
                "Mend it, or export it again.",
            ) from None


class VocBoxes(Layout):
    name = "voc-boxes"
    looks_for = "x.xml with <bndbox>, for x.jpg"
    rank = Rank.BOXES
    extensions = ("xml",)
    unlabelled = "skip"

    def evidence(self) -> str | None:
        probed = choose_files(self.source.documents("xml"), 8)
        return next((file.path for file in probed if b"<bndbox>" in self.source.peek(file)), None)

    def scan(self) -> Iterator[Entry | Rejection]:
        files = self.source.documents("xml")
        self._look_for_classes(files)
        return pair_label_files(self, {file: VocFile(file) for file in files})

    def _look_for_classes(self, files: list[File]) -> None:
        seen = set()
        for file in choose_files(files, _MOST_PROBED):
            # A faulty file is rejected when it is drawn.
            with contextlib.suppress(SampleError, ElementTree.ParseError, ValueError):
                root = ElementTree.fromstring(self.source.reader.read(file))
                seen |= {(name.text or "").strip() for name in root.iterfind("object/name")}
        self._declare_seen(seen - {""}, min(len(files), _MOST_PROBED), len(files))
