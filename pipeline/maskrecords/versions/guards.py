"""The check that keeps a build with too many rejections from becoming a version."""

from collections.abc import Sequence

from maskrecords import storage
from maskrecords.errors import DataError
from maskrecords.records import paths
from maskrecords.records.rejections import StoredRejection, to_lines
from maskrecords.versions.committing import holds

_SHOWN = 3
_MOST_STRAYS = 0.1


def list_rejections(root: str, rejections: Sequence[StoredRejection]) -> str:
    """Writes the user's list of this build's rejections, and returns its path."""
    path = storage.join(root, paths.REJECTED)
    if not are_listed(root, rejections):
        storage.write_bytes(path, _for_users(rejections))
    return path


def are_listed(root: str, rejections: Sequence[StoredRejection]) -> bool:
    return holds(storage.join(root, paths.REJECTED), _for_users(rejections))


def _for_users(rejections: Sequence[StoredRejection]) -> bytes:
    return to_lines(one.model_copy(update={"fingerprint": None}) for one in rejections)


def too_many_rejected(
    rejections: Sequence[StoredRejection], accepted: int, limit: float
) -> str | None:
    """Returns why these rejections keep a build from being published, if they do."""
    total = accepted + len(rejections)
    if accepted and len(rejections) / total <= limit:
        return None
    if not rejections:
        return (
            "Expected at least one sample to write, found none. If images were skipped for having "
            "no labels, --unlabelled keep stores them."
        )
    examples = "".join(f"\n  {r.path}: {r.reason}" for r in rejections[:_SHOWN])
    share = len(rejections) / total
    advice = "So many mean that files are missing or are read in the wrong way, so mend the cause."
    if total <= _SHOWN and not accepted:
        advice = "No sample is left to build."
    elif share <= _MOST_STRAYS or len(rejections) <= _SHOWN:
        advice = (
            "Mend them. Raising --max-rejected builds without them and their labels, which is "
            "right only if they are no part of what a model should learn."
        )
    return (
        f"{len(rejections):,} of {total:,} samples ({share:.1%}) are rejected, and --max-rejected "
        f"is {limit:g}.{examples}\n{advice}"
    )


def check_rejected(
    root: str, rejections: Sequence[StoredRejection], accepted: int, limit: float
) -> None:
    """Raises, after listing the rejections, if they are too many or nothing else is left."""
    if problem := too_many_rejected(rejections, accepted, limit):
        outcome = "Nothing was published"
        if rejections:
            outcome += f", and all are listed in {list_rejections(root, rejections)}"
        raise DataError(f"{problem} {outcome}.")
