"""Writes the table and the page that were asked for."""

import posixpath

from maskrecords import storage
from maskrecords.evaluation.options import PredictionOptions
from maskrecords.scoring.results import Review
from maskrecords.storage.destination import writing_to
from maskrecords.text import csv_bytes


def publish(review: Review, options: PredictionOptions) -> None:
    if options.csv:
        folder, name = posixpath.split(storage.locate(options.csv))
        rows = review.table.round(6).itertuples(index=False)
        with writing_to(folder, name) as destination:
            destination.write(name, csv_bytes([review.table.columns, *rows]))
