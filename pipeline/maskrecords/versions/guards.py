"""The checks that keep a bad build from becoming a version."""

from collections.abc import Sequence

from maskrecords import storage
from maskrecords.errors import DataError
from maskrecords.records import paths
from maskrecords.records.receipts import Receipt
from maskrecords.records.rejections import StoredRejection, to_lines
from maskrecords.sources.survey import Survey
from maskrecords.versions.describing import samples_of

_SHOWN = 3


def list_rejections(root: str, rejections: Sequence[StoredRejection]) -> str:
    """Writes the user's list of this build's rejections, and returns its path."""
    path = storage.join(root, paths.REJECTED)
    data = to_lines(one.model_copy(update={"fingerprint": None}) for one in rejections)
    if not storage.stat(path) or storage.read_bytes(path) != data:
        storage.write_bytes(path, data)
    return path


def check_rejected(
    root: str, rejections: Sequence[StoredRejection], accepted: int, limit: float
) -> None:
    """Raises, after listing the rejections, if they are too many or nothing else is left."""
    total = accepted + len(rejections)
    if accepted and len(rejections) / total <= limit:
        return
    if not rejections:
        raise DataError(
            "Expected at least one sample to write, found none. If images were skipped for having "
            "no labels, --unlabelled empty keeps them."
        )
    examples = "".join(f"\n  {r.path}: {r.reason}" for r in rejections[:_SHOWN])
    share = len(rejections) / total
    advice = ", or raise --max-rejected to build without them" if accepted else ""
    raise DataError(
        f"{len(rejections):,} of {total:,} samples ({share:.1%}) were rejected, and --max-rejected "
        f"is {limit:g}, so nothing was published.{examples}\n"
        f"All are listed in {list_rejections(root, rejections)}. Mend them{advice}."
    )


def check_removed(published: Sequence[Receipt], survey: Survey, limit: float) -> int:
    """Returns how many published samples left the source, or raises if too many lost their data.

    A sample whose image is there but whose labels are gone counts too, because a partly mounted
    source is as likely to lack its masks as its images.
    """
    is_labelled = {e.key: bool(e.annotations or e.label) for e in survey.entries}
    before = samples_of(published)
    gone = [s.key for s in before if s.key not in is_labelled]
    stripped = [s.key for s in before if s.is_labelled and is_labelled.get(s.key) is False]
    labelled = sum(sample.is_labelled for sample in before)
    for lost, total, what in (
        (gone + stripped, len(before), "samples have vanished or lost their labels"),
        (stripped, labelled, "labelled samples have lost their labels"),
    ):
        if lost and len(lost) / total > limit:
            raise DataError(
                f"{len(lost):,} of the last version's {total:,} {what} ({min(lost)} is one), and "
                f"--max-removed is {limit:g}, so nothing was published. Check that SRC is the "
                "right folder and is wholly mounted. If the change is meant, give --max-removed 1."
            )
    return len(gone)
