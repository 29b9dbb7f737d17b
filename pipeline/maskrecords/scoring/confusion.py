"""A confusion matrix, and the metrics that follow from it."""

import collections
from collections.abc import Iterable, Mapping
from typing import NamedTuple

BACKGROUND = "background"


class Scores(NamedTuple):
    """Metrics by name, overall and for each class that has something to score."""

    overall: dict[str, float]
    per_class: dict[str, dict[str, float]]


class Counts(NamedTuple):
    """How often a class is true, is predicted, and is both. A share of nothing is 0."""

    true: int = 0
    predicted: int = 0
    both: int = 0

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def iou(self) -> float:
        return self.both / max(self.true + self.predicted - self.both, 1)

    @property
    def dice(self) -> float:
        """This is the F1 score too."""
        return 2 * self.both / max(self.true + self.predicted, 1)

    @property
    def precision(self) -> float:
        return self.both / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.both / max(self.true, 1)

    def or_perfect(self) -> "Counts":
        """Finding nothing where there is nothing is a right answer."""
        return self if any(self) else Counts(1, 1, 1)


class Confusion:
    """Counts pixels, objects or images by the names of their true and their predicted class."""

    def __init__(self, counts: Mapping[tuple[str, str], int] | None = None) -> None:
        self.counts = collections.Counter(counts)

    def add(self, other: "Confusion") -> None:
        self.counts.update(other.counts)

    def by_class(self) -> dict[str, Counts]:
        """Returns the classes that occur, by name, with the background first."""
        true, predicted = collections.Counter[str](), collections.Counter[str]()
        for (actual, guess), count in self.counts.items():
            true[actual] += count
            predicted[guess] += count
        names = sorted(true | predicted, key=lambda name: (name != BACKGROUND, name))
        return {
            name: Counts(true[name], predicted[name], self.counts[name, name]) for name in names
        }

    def foreground(self) -> Counts:
        """Takes all classes but the background as one."""
        total = self.counts.total()
        background = self.by_class().get(BACKGROUND, Counts())
        true, predicted = total - background.true, total - background.predicted
        return Counts(true, predicted, true + predicted - (total - background.both))

    def accuracy(self) -> float:
        right = sum(count for (actual, guess), count in self.counts.items() if actual == guess)
        return right / max(self.counts.total(), 1)

    def of_constant_answers(self) -> list["Confusion"]:
        """Returns what the likeliest to score best of all constant answers would give.

        Those are the two commonest classes, since the commonest may be the background.
        """
        true = collections.Counter({name: one.true for name, one in self.by_class().items()})
        return [
            Confusion({(name, answer): count for name, count in (+true).items()})
            for answer, _ in true.most_common(2)
        ]

    def nested(self) -> dict[str, dict[str, int]]:
        """Returns `[true][predicted]`, without the zeros."""
        rows: dict[str, dict[str, int]] = {name: {} for name in self.by_class()}
        for (actual, guess), count in sorted((+self.counts).items()):
            rows[actual][guess] = count
        return {name: row for name, row in rows.items() if row}


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / max(len(listed), 1)


def of_pixels(confusion: Confusion) -> Scores:
    """`iou`, `dice`, `precision` and `recall` are of the foreground, whatever its class."""
    classes, foreground = confusion.by_class(), confusion.foreground().or_perfect()
    # Where every pixel has a class, predicting none is a miss, and not one more class to average.
    if BACKGROUND in classes and not classes[BACKGROUND].true:
        del classes[BACKGROUND]
    names = "iou", "dice", "precision", "recall"
    overall = {
        **{name: getattr(foreground, name) for name in names},
        "mean_iou": mean(one.iou for one in classes.values()),
        "mean_dice": mean(one.dice for one in classes.values()),
        "pixel_accuracy": confusion.accuracy(),
    }
    return Scores(
        overall, {key: {name: getattr(one, name) for name in names} for key, one in classes.items()}
    )


def of_objects(confusion: Confusion) -> Scores:
    """The overall figures add up the classes' counts, so an object of a wrong class is an error."""
    classes = {name: one for name, one in confusion.by_class().items() if name != BACKGROUND}
    per_class = {name: _retrieval(one) for name, one in classes.items()}
    return Scores(_retrieval(object_counts(confusion).or_perfect()), per_class)


def object_counts(confusion: Confusion) -> Counts:
    return Counts.total(one for name, one in confusion.by_class().items() if name != BACKGROUND)


def of_images(confusion: Confusion) -> Scores:
    """The accuracy of a single class is its recall."""
    classes = confusion.by_class()
    per_class = {
        name: {"accuracy": one.recall, **_retrieval(one)}
        for name, one in classes.items()
        if one.true
    }
    overall = {
        "accuracy": confusion.accuracy(),
        "balanced_accuracy": mean(scores["accuracy"] for scores in per_class.values()),
        "mean_f1": mean(one.dice for one in classes.values()),
    }
    return Scores(overall, per_class)


def _retrieval(counts: Counts) -> dict[str, float]:
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.dice}
