"""The interface of a layout."""

import abc
import collections
import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from maskrecords.errors import Rejection
from maskrecords.sources.decisions import Decisions
from maskrecords.sources.entry import Entry
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.table_files import find_class_table, find_folder_tables
from maskrecords.sources.options import MaskValues, SourceOptions, Unlabelled
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import Cuts
from maskrecords.sources.parts.naming import Naming
from maskrecords.sources.remarks import Remark
from maskrecords.sources.source import Source
from maskrecords.storage import File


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
        label_extensions: Those of the label files that such a file leads to.
        chosen_by: The options that rule out every layout that does not list them here.
        unlabelled: What becomes of an image without labels, unless `--unlabelled` says.
        omits_negatives: The format has no label file for an image that shows no object.
        pairs_by_name: Labels find their image by its name, so a misnamed file may be any image's.
        spells_classes: Its labels hold their classes' names, which a class table only orders.
        numbers_by_folder: Each folder of labels may have a class table of its own.
        naming: What the files of one sample have in common, if a large source may be read in
            parts. `scan` sets it to None if that does not hold for the source at hand.
        classes: The object classes that the source declares, in its order.
        dropped_classes: The classes that the options leave out, which become background.
        labels: The whole-image labels that the source declares, in its order.
        has_other_classes: Annotations may turn out to name classes that `classes` lacks.
        has_groups: `--group-by` named a column, and the entries have their groups.
        has_folds: Its own table has the column of folds.
        convention: What the layout knows about its labels.
        notes: Sentences for the user about what the scan found.
        decisions: Settles what the source leaves open.
        used: The paths of the files that were read although no entry names them.
        left: The path of each file that is left out on purpose, with the reason.
        unread_fields: For each part of the format, the fields that were found and not read.
    """

    name: ClassVar[str] = "custom"
    looks_for: ClassVar[str] = "what its scan() reads"
    rank: Rank = Rank.LABELS
    refines: ClassVar[Sequence[str]] = ()
    extensions: ClassVar[Sequence[str]] = ()
    label_extensions: ClassVar[Sequence[str]] = ()
    chosen_by: ClassVar[Sequence[str]] = ()
    unlabelled: Unlabelled = "empty"
    omits_negatives: ClassVar[bool] = False
    pairs_by_name: ClassVar[bool] = True
    spells_classes: ClassVar[bool] = False
    numbers_by_folder: bool = False
    naming: Naming | None = None
    classes: Sequence[SourceClass] = ()
    dropped_classes: Sequence[str] = ()
    labels: Sequence[SourceClass] = ()
    has_other_classes: bool = True
    has_groups: bool = False
    has_folds: bool = False
    convention: Convention = Convention()

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str | Remark] = []
        self.decisions = Decisions(source.options, source.last.decisions)
        self.used: set[str] = set()
        self.left: dict[str, str] = {}
        self.unread_fields: dict[str, set[str]] = collections.defaultdict(set)

    def evidence(self) -> str | None:
        """Returns a file or folder which shows that the source has this layout, if it has."""
        return None

    def class_order(self, name: str) -> tuple[Any, ...]:
        """Returns what `classes` is sorted by, so that those of a source's parts can be joined."""
        return (name,)

    @classmethod
    def cut(cls, file: File, claims: Claims, options: SourceOptions) -> Cuts | None:
        """Returns the records of a file, given by its location, that speaks of many samples."""
        return None

    @functools.cached_property
    def folder_tables(self) -> dict[str, ClassTable]:
        """The class table of each folder, where they take the place of one for the whole source."""
        tables = find_folder_tables(self.source) if self.numbers_by_folder else {}
        self.used.update(table.path for table in tables.values())
        return tables

    @functools.cached_property
    def class_table(self) -> ClassTable | None:
        """The table that `--classes` names, the one beside the data, or the last version's."""
        if self.folder_tables:
            return None
        table = find_class_table(self.source, self.used, is_needed=not self.spells_classes)
        if table is None and (rows := self.source.last.class_rows):
            self.notes.append(
                "The source has no class table any more, so the last version's still names the "
                "classes. --reset forgets it."
            )
            return ClassTable("the last version", [ClassRow(*row) for row in rows])
        return table

    def use(self, *files: File) -> None:
        """Says that files were read which no entry names, such as a list of splits."""
        self.used.update(file.path for file in files)

    def leave(self, files: Iterable[File], reason: str) -> None:
        """Says that files are left out on purpose, so that they do not stop the build."""
        self.left.update((file.path, reason) for file in files)

    @abc.abstractmethod
    def scan(self) -> Iterable[Entry | Rejection]:
        """Yields what the source holds, in any order. Entries with one key are merged."""
