"""What the report says about the differences from the version before."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.reporting.catalogue import Choice, Facet
from maskrecords.reporting.counts import ClassCount
from maskrecords.reporting.site import MOST_LINES
from maskrecords.versions.history import History, compare_with_previous


class ClassChange(NamedTuple):
    """How many instances a class had and has, or how many samples a whole-image label."""

    name: str
    unit: str
    then: int
    now: int


@dataclasses.dataclass(frozen=True)
class Changes:
    """A history, with the places of its samples among the records.

    Attributes:
        classes: Those whose count differs. Those that have nothing left come first.
        facet: The records of the samples that were added, changed and moved.
        details: For each record, what happened to its sample, or null.
        rank_of: The first record of each sample that the page lists.
        ranks: The records that are most worth a picture: the changed ones, then the new ones.
    """

    history: History
    classes: list[ClassChange]
    facet: Facet
    details: pa.Array
    rank_of: Mapping[str, int]
    ranks: np.ndarray


def changes_in(
    records: SortedRecords, classes: Sequence[ClassCount], labels: Sequence[ClassCount]
) -> Changes | None:
    """Takes the present counts. Returns None if no earlier version is kept."""
    if not (history := compare_with_previous(records.dataset)):
        return None
    samples = records.texts("sample")
    lists = {"changed": history.changed, "added": history.added, "moved": history.moved}
    ranks = {name: np.flatnonzero(pc.is_in(samples, _texts(keys))) for name, keys in lists.items()}
    listed = _texts([key for keys in lists.values() for key in keys[:MOST_LINES]])
    backwards = np.flatnonzero(pc.is_in(samples, listed))[::-1]
    places = pc.index_in(samples, _texts(list(history.details)))
    return Changes(
        history=history,
        classes=sorted(
            _class_changes(history.instances, classes, "instance")
            + _class_changes(history.labels, labels, "sample"),
            key=lambda one: (one.now > 0, -abs(one.now - one.then), one.name),
        ),
        facet=Facet("change", "Change", [Choice(name, name, ranks[name]) for name in lists]),
        details=_texts(list(history.details.values())).dictionary_encode().take(places),
        rank_of=dict(zip(samples.take(backwards).to_pylist(), backwards.tolist(), strict=True)),
        ranks=np.append(ranks["changed"], ranks["added"]),
    )


def _texts(texts: Sequence[str]) -> pa.Array:
    return pa.array(texts, pa.large_string())


def _class_changes(
    gains: Mapping[str, int], counts: Sequence[ClassCount], unit: str
) -> list[ClassChange]:
    totals = {count.name: count.total for count in counts}
    return [
        ClassChange(name, unit, totals.get(name, 0) - gain, totals.get(name, 0))
        for name, gain in gains.items()
        if gain
    ]
