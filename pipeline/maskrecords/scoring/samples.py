"""The samples of a data set that a task can be scored on."""

from collections.abc import Iterator

import numpy as np

from maskrecords import console
from maskrecords.records.arrow import as_numpy
from maskrecords.records.choosing.choice import Splits
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Rows
from maskrecords.samples.sample import Sample
from maskrecords.serving.tasks import TASKS, TaskName


def scored_rows(dataset: StoredDataset, split: Splits, task: TaskName) -> Rows:
    """Returns the records whose labels for the task are known, by key."""
    index = dataset.index(split)
    order, is_known = index.key_order(), ~index.arrays("is_unknown")[0]
    if TASKS[task].unit == "image":
        is_known &= np.asarray(as_numpy(index.table("label")["label"].is_valid()), bool)
    return Rows.at(index, order[is_known[order]])


def with_progress(dataset: StoredDataset, rows: Rows) -> Iterator[Sample]:
    with console.progress("Scoring", len(rows)) as advance:
        for row in rows:
            yield dataset.sample(row)
            advance(1)
