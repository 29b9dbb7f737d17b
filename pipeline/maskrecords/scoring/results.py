"""What `evaluate` returns, and what a page about errors is drawn from."""

import dataclasses
import io
import pickle
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np

from maskrecords.records.dataset import StoredDataset
from maskrecords.scoring.rules import Rules
from maskrecords.scoring.scorers import Scored

if TYPE_CHECKING:
    import pandas as pd


class Samples(int):
    """The number of scored samples, which also gives access to their `table`.

    Programs rely on `Evaluation.samples` being a number, and the table is what people look for
    under that name. So `samples["iou"]`, `samples.query(...)` and `len(samples)` use the table.
    """

    table: "pd.DataFrame"

    @classmethod
    def of(cls, table: "pd.DataFrame") -> Self:
        samples = cls(len(table))
        samples.table = table
        return samples

    def __getattr__(self, name: str) -> Any:
        # With the table's private names, NumPy and pandas would no longer take this for a number.
        if name.startswith("_") or name == "table":
            raise AttributeError(name)
        return getattr(self.table, name)

    def __getitem__(self, key: Any) -> Any:
        return self.table[key]

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, column: str) -> bool:
        return column in self.table

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(int(self), dtype)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """How a model's samples compare with those of the model that it was held against.

    Attributes:
        other: The other model's own scores on the same samples.
        better: The number of samples on which the first model has the higher `score`.
        worse: The number on which it has the lower one.
        p_value: The chance of so uneven a count if neither were better, by the sign test.
    """

    other: "Evaluation"
    better: int
    worse: int
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A model's scores on some samples. Each is from 0 to 1, and higher is better.

    Attributes:
        split: The split's name, or several with commas between them.
        version: The version of the data set.
        samples: The number of labelled records that were scored. It can be indexed as `table` can.
        main_metric: The task's first metric, which each class has too: iou, mask_ap, box_map or
            accuracy.
        per_class: The metrics of each class that has something to score, by class name.
        fold: The fold that was read as the split `eval`, if any.
        name: The path of the model or the predictions, or the name of the function.
        judged_by: The name of the metric that suits this data set.
        constant_score: The best in that metric that a constant answer would reach.
        confusion: `confusion[true][predicted]` counts pixels, objects or images. It has no zeros.
        scored_at: The size at which predictions and labels were compared, in words.
        trained_on: How many of the samples the model learned from, or None if that is not known.
        notes: What one should know in order to read the scores.
        against: The comparison with another model, if one was asked for.
    """

    task: str
    split: str
    version: int
    samples: Samples
    main_metric: str
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    fold: int | None = None
    name: str = ""
    judged_by: str = ""
    constant_score: float = 0.0
    confusion: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict, repr=False)
    scored_at: str = ""
    trained_on: int | None = None
    notes: tuple[str, ...] = ()
    against: Comparison | None = None

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each sample, in the order of the keys."""
        return self.samples.table


class Spool:
    """Keeps what was predicted for each sample in a temporary file, so that memory stays small."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets = file, dict[str, int]()

    def __setitem__(self, key: str, scored: Sequence[Scored]) -> None:
        self._offsets[key] = self._file.seek(0, io.SEEK_END)
        pickle.dump(scored, self._file)

    def __getitem__(self, key: str) -> Sequence[Scored]:
        self._file.seek(self._offsets[key])
        return pickle.load(self._file)


@dataclasses.dataclass(frozen=True)
class Review:
    """Samples with their predictions, in the order in which a person should look at them.

    Attributes:
        dataset: The data set, with the classes and the fold that were chosen.
        table: A row for each record, with `key`, `split` and figures.
        sorted_by: The column that gives the order of `table`.
        names: What each of a sample's predictions is called. There are two in a comparison.
        predictions: Those predictions, by key. They cover the image without its padding.
        evaluation: The totals. A list of suspect labels has none.
        subject: What the page's title calls the data, if not by the name of its folder.
    """

    dataset: StoredDataset
    rules: Rules
    table: "pd.DataFrame"
    sorted_by: str
    names: tuple[str, ...]
    predictions: Spool
    notes: tuple[str, ...]
    evaluation: Evaluation | None = None
    subject: str = ""
