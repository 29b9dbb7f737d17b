"""The interface of a layout."""

import abc
import enum
import functools
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from maskrecords.errors import Rejection
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.class_tables import ClassTable, find_class_table
from maskrecords.sources.options import MaskValues, Unlabelled
from maskrecords.sources.source import Source
from maskrecords.storage import File
from maskrecords.text import counted, listed


class SourceClass(NamedTuple):
    """A class that the source declares, with the source's own id for it."""

    name: str
    source_id: int | None = None


@stored_as(
    "Convention",
    "values table ignore ignore_colours one_object_a_file=one_object_per_file is_numbered",
)
class Convention(NamedTuple):
    """What a layout knows about its labels. The user's options override it.

    Attributes:
        values: What mask values stand for.
        table: The classes, unless the source has a class table.
        ignore: Mask values that are not labelled.
        ignore_colours: Mask colours that are not labelled, as 0xRRGGBB.
        one_object_per_file: A mask with one value is one object, even if a class has that value.
        is_numbered: Labels give classes by their number in the class table.
    """

    values: MaskValues | None = None
    table: ClassTable | None = None
    ignore: tuple[int, ...] = ()
    ignore_colours: tuple[int, ...] = ()
    one_object_per_file: bool = False
    is_numbered: bool = False


class Rank(enum.IntEnum):
    """How much a layout's evidence counts. Of the layouts that fit, the highest rank wins."""

    FALLBACK = enum.auto()
    """It fits almost anything, as a folder of plain images does."""
    FOLDER_NAMES = enum.auto()
    """Only the names of folders could be labels."""
    BOXES = enum.auto()
    """It found boxes, which data sets often carry beside their masks."""
    STRUCTURE = enum.auto()
    """It found its arrangement of folders, but no labels in them."""
    LABELS = enum.auto()
    """It found labels in its own form."""
    CONCLUSIVE = enum.auto()
    """It found labels that refer to files which another layout would claim."""


class Layout(abc.ABC):
    """Says which files of a source make a sample, and what its labels mean.

    A subclass needs only `scan`, which may set the attributes as it goes.

    Attributes:
        name: Its value of `--layout`.
        looks_for: What its sources hold, for the message when none is found.
        rank: How much its evidence counts. `evidence` may change it to suit what it finds.
        refines: The names of more general layouts, which are not tried if this one fits.
        extensions: The extensions of the files that it reads if one is given as SRC.
        chosen_by: The options that rule out every layout that does not list them here.
        unlabelled: What becomes of an image without labels, unless `--unlabelled` says.
        classes: The object classes that the source declares, in its order.
        labels: The whole-image labels that the source declares, in its order.
        has_other_classes: Annotations may turn out to name classes that `classes` lacks.
        has_groups: `--group-by` named a column, and the entries have their groups.
        convention: What the layout knows about its labels.
        notes: Sentences for the user about what the scan found.
    """

    name: ClassVar[str] = "custom"
    looks_for: ClassVar[str] = "what its scan() reads"
    rank: Rank = Rank.LABELS
    refines: ClassVar[Sequence[str]] = ()
    extensions: ClassVar[Sequence[str]] = ()
    chosen_by: ClassVar[Sequence[str]] = ()
    unlabelled: Unlabelled = "empty"
    classes: Sequence[SourceClass] = ()
    labels: Sequence[SourceClass] = ()
    has_other_classes: bool = True
    has_groups: bool = False
    convention: Convention = Convention()

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str] = []

    def evidence(self) -> str | None:
        """Returns a file or folder which shows that the source has this layout, if it has."""
        return None

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        """The table that `--classes` names, or else the one that lies beside the data."""
        return find_class_table(self.source)

    def _declare_seen(self, classes: Iterable[str], read: int, total: int) -> None:
        """Declares the classes seen in `read` of `total` label files, unless some were not read."""
        if read == total:
            self.classes = [SourceClass(name) for name in sorted(classes)]
            self.has_other_classes = False
        elif not self.class_table:
            self.notes.append(f"Classes in {read:,} of the files: {listed(sorted(classes), 20)}.")

    def _note_left_out(self, files: Sequence[File], noun: str, why: str) -> None:
        if files:
            examples = listed((file.path for file in files), 3)
            self.notes.append(f"Left out {counted(len(files), noun)} {why}: {examples}.")

    @abc.abstractmethod
    def scan(self) -> Iterable[Entry | Rejection]:
        """Yields what the source holds, in any order. Entries with one key are merged."""
