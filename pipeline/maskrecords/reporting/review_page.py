"""The page about predictions: their scores, or the labels that they cast doubt on."""

import math
import posixpath
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords import console
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.reporting import counts, layers, pictures, prediction_layers, site
from maskrecords.reporting.catalogue import Catalogue, Choice, Facet, title_of
from maskrecords.reporting.layers import Layer
from maskrecords.samples.sample import Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.results import Evaluation, Review
from maskrecords.serving.tasks import TASKS
from maskrecords.storage.destination import Destination

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_MATRIX = 20
_MOST_PAIRS = 100
_KNOWN = ("key", "split", "label", "detail")


class Matrix(NamedTuple):
    """A confusion matrix of the classes with the most errors, and the commonest confusions.

    Attributes:
        totals: How much there truly is of each class, in the whole matrix.
        classes: The number of all classes.
    """

    names: list[str]
    totals: dict[str, int]
    classes: int
    pairs: list[tuple[str, str, int]]
    all_pairs: int
    unit: str


def write_review(review: Review, destination: Destination, most: int) -> None:
    """Writes a page that lists every sample of the table, and has pictures of `most`."""
    records, table = SortedRecords(review.dataset), review.table
    keys = pa.array(table["key"].tolist(), pa.large_string())
    ranks = pc.index_in(keys, records.keys).to_numpy()
    by_key = np.argsort(ranks)
    splits = sorted(set(table["split"]), key=lambda name: (name != "train", name))
    catalogue = Catalogue(records, ranks[by_key], splits)
    _add_columns(catalogue, table.iloc[by_key])

    chosen = _chosen(review, most)
    holders = records.holders[0]
    commonest = sorted(holders, key=lambda name: -len(holders[name]))
    places = {name: place for place, name in enumerate(commonest)}
    with console.progress("Drawing the gallery", len(chosen)) as advance:
        for number, row in enumerate(records.rows(ranks[chosen])):
            sample = review.dataset.sample(row)
            pictures.write_sample(destination, number, sample, _layers(sample, review, places))
            advance(1)

    evaluation, figure = review.evaluation, "score" if review.evaluation else review.sorted_by
    values: dict[str, Any] = {
        "name": review.subject or posixpath.basename(review.dataset.root),
        "review": review,
        "evaluation": evaluation,
        "outcome_colours": prediction_layers.OUTCOME_COLOURS,
        "manifest": review.dataset.manifest,
        "splits": splits,
        "split_colours": site.split_colours(splits),
        "catalogue": catalogue.write(destination, np.argsort(by_key)[chosen]),
        "spread": counts.percentages(
            [table[figure][table["split"] == split].to_numpy(float) for split in splits]
        ),
    }
    if evaluation:
        site.write_page(destination, "evaluation.html", values | {"matrix": _matrix(evaluation)})
    else:
        problems = table["problem"][table["problem"] != ""].value_counts().to_dict()
        site.write_page(destination, "suspects.html", values | {"problems": problems})


def _chosen(review: Review, most: int) -> np.ndarray:
    """Returns places in the table: the worst, and in a comparison the greatest gains too."""
    places = np.arange(len(review.table))
    if len(places) <= most:
        return places
    best = math.ceil(most / 4) if len(review.names) > 1 else 0
    return np.append(places[: most - best], places[len(places) - best :])


def _add_columns(catalogue: Catalogue, table: "pd.DataFrame") -> None:
    """Makes each column of numbers a figure to sort by, and each other one a filter."""
    for name in table.columns.difference(_KNOWN, sort=False):
        column = table[name]
        if column.dtype.kind in "iuf":
            catalogue.add_figure(name, column.to_numpy(), 3 if column.dtype.kind == "f" else 0)
            continue
        words = column.map({True: "yes", False: "no"}) if column.dtype == bool else column
        is_problem = name == "problem"
        choices = [
            Choice(value, value, rows, "warning" if is_problem else "")
            for value, rows in sorted(words.groupby(words.to_numpy()).indices.items())
            if value
        ]
        catalogue.add_facet(Facet(name, title_of(name), choices, is_problem))
    if "difference" in table:
        signs = np.sign(table["difference"].to_numpy())
        verdicts = {"better": 1, "worse": -1, "equal": 0}
        choices = [Choice(word, word, np.flatnonzero(signs == n)) for word, n in verdicts.items()]
        catalogue.add_facet(Facet("verdict", "A against B", choices))
    if "detail" in table:
        catalogue.add_details(pa.array(table["detail"].tolist(), pa.large_string()))


def _layers(sample: Sample, review: Review, places: Mapping[str, int]) -> dict[str, Layer]:
    """A class has one colour in all of a sample's layers."""
    rules, each = review.rules, review.predictions[sample.key]
    sure = (scored.prediction.confident(rules.min_confidence) for scored in each)
    instances = [*sample.instances, *(one for prediction in sure for one in prediction.instances)]
    by_class = layers.class_colours(instances, places)
    found = {"labels": layers.of_labels(sample, by_class)}
    for letter, scored in zip("ab", each, strict=False):
        found[f"prediction-{letter}"] = prediction_layers.of_prediction(
            scored.prediction, rules, by_class
        )
        found[f"errors-{letter}"] = prediction_layers.of_errors(sample, scored, rules)
    return found


def _matrix(evaluation: Evaluation) -> Matrix:
    confusion = evaluation.confusion
    errors = dict.fromkeys([*confusion, *(name for row in confusion.values() for name in row)], 0)
    pairs = [(t, name, n) for t, row in confusion.items() for name, n in row.items() if name != t]
    for true, predicted, count in pairs:
        errors[true] += count
        errors[predicted] += count
    worst = sorted(errors, key=lambda name: -errors[name])[:_MOST_IN_MATRIX]
    return Matrix(
        names=sorted(worst, key=lambda name: (name != BACKGROUND, name)),
        totals={name: sum(confusion.get(name, {}).values()) for name in worst},
        classes=len(errors),
        pairs=sorted(pairs, key=lambda pair: -pair[2])[:_MOST_PAIRS],
        all_pairs=len(pairs),
        unit=next(task.unit for name, task in TASKS.items() if name == evaluation.task),
    )
