"""What a check can find, how serious each kind is, and what to do about it."""

import dataclasses
from collections.abc import Iterable
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Kind(NamedTuple):
    """A kind of fault. An error makes a model's score wrong; a warning needs a look."""

    name: str
    severity: Severity
    title: str
    advice: str


SPLIT_LEAK = Kind(
    "split-leak",
    "error",
    "The same image in two splits",
    "A model is then scored on images that it trained on. Keep one file of each set, or keep them "
    "all in one split by building with --group-by and --splits.",
)
DUPLICATE_IMAGES = Kind(
    "duplicate-images",
    "warning",
    "Duplicate images",
    "They count more than once, and their labels may disagree. Keep one file of each set.",
)
DUPLICATE_MASKS = Kind(
    "duplicate-masks",
    "warning",
    "Duplicate masks",
    "An annotation was saved twice, or saved for the wrong image. Delete or replace the copy in "
    "the source, and build again.",
)
WHOLE_IMAGE_MASKS = Kind(
    "whole-image-masks",
    "warning",
    "Masks that cover the whole image",
    "They are probably inverted. Invert them in the source; if all masks are dark on white, "
    "build with --background 255.",
)
LOST_INSTANCES = Kind(
    "lost-instances",
    "warning",
    "Instances lost to resizing",
    "They were left with no pixel, so no model learns them. Build with a larger --size, or with "
    "--resize tile, which neither scales nor crops.",
)
MISSING_CLASSES = Kind(
    "missing-classes",
    "warning",
    "Classes missing from a split",
    "A class is not learned unless it is in train, and not scored unless it is in the others. "
    "Add samples of it, merge it into another class, or divide the samples anew with --splits.",
)
SIMILAR_NAMES = Kind(
    "similar-names",
    "warning",
    "Class names that differ only by case or spaces",
    "Each spelling is a class of its own. Choose one in the source, and build again.",
)

KINDS = (
    SPLIT_LEAK,
    DUPLICATE_IMAGES,
    DUPLICATE_MASKS,
    WHOLE_IMAGE_MASKS,
    LOST_INSTANCES,
    MISSING_CLASSES,
    SIMILAR_NAMES,
)


@dataclasses.dataclass(frozen=True, slots=True)
class Copy:
    """One of a set of equal or nearly equal images.

    Attributes:
        path: The path of its file in the source. The receipts of format 1 have none.
        height: That of the file, whatever size was stored.
        width: The same.
        remove: Whether it is one of those that should go.
    """

    key: str
    path: str | None
    split: str
    height: int
    width: int
    remove: bool


@dataclasses.dataclass(frozen=True, slots=True)
class Case:
    """One occurrence of a fault: what is wrong, and the keys of the samples that show it.

    A leak or a duplicate has one of `copies` for each of its `samples`.
    """

    detail: str
    samples: tuple[str, ...]
    copies: tuple[Copy, ...] = ()


@dataclasses.dataclass(frozen=True)
class Finding:
    """All cases of one kind of fault.

    Attributes:
        kind: A name that programs can rely on, such as "split-leak".
        severity: "error" where a model's score would be wrong, otherwise "warning".
        title: The fault in a few words.
        advice: Why it matters, and what to do.
        samples: The keys of all samples in `cases`, each once.
        cases: Each with a `detail` and its `samples`.
        exclude: For copies, the value of a build's `exclude` that leaves out those to remove.
        command: A line for a POSIX shell that makes a version without them, if there is one.
    """

    kind: str
    severity: Severity
    title: str
    advice: str
    samples: tuple[str, ...]
    cases: tuple[Case, ...]
    exclude: tuple[str, ...] = ()
    command: str | None = None

    @classmethod
    def of(cls, kind: Kind, cases: Iterable[Case]) -> "Finding":
        cases = tuple(cases)
        samples = tuple(dict.fromkeys(key for case in cases for key in case.samples))
        return cls(kind.name, kind.severity, kind.title, kind.advice, samples, cases)
