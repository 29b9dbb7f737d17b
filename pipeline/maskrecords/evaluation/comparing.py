"""Compares two evaluations of the same samples."""

import dataclasses

import scipy.special

from maskrecords.scoring.results import Comparison, Evaluation, Samples


def compare(first: Evaluation, second: Evaluation) -> Evaluation:
    """Returns the first, with the second's score for each sample and the difference."""
    other = second.table["score"]
    table = first.table.copy()
    table.insert(3, "against", other)
    table.insert(4, "difference", table["score"] - other)
    better, worse = int((table["difference"] > 0).sum()), int((table["difference"] < 0).sum())
    p_value = min(2 * float(scipy.special.bdtr(min(better, worse), better + worse, 0.5)), 1.0)
    comparison = Comparison(other=second, better=better, worse=worse, p_value=p_value)
    return dataclasses.replace(first, samples=Samples.of(table), against=comparison)
