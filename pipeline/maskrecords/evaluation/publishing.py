"""Writes the table and the page that were asked for."""

import logging
import posixpath

from maskrecords import storage
from maskrecords.evaluation.options import PredictionOptions
from maskrecords.reporting import site
from maskrecords.reporting.review_page import write_review
from maskrecords.scoring.results import Review
from maskrecords.storage.destination import writing_to
from maskrecords.text import csv_bytes

_LOG = logging.getLogger(__name__)

_TABLE = "samples.csv"


def publish(review: Review, options: PredictionOptions) -> None:
    if options.csv:
        folder, name = posixpath.split(storage.locate(options.csv))
        with writing_to(folder, name) as destination:
            destination.write(name, _table(review))
    if options.report:
        with writing_to(options.report, site.OWNER) as destination:
            destination.write(_TABLE, _table(review))
            write_review(review, destination, options.gallery)
        for note in destination.notes:
            _LOG.warning("%s", note)


def _table(review: Review) -> bytes:
    return csv_bytes([review.table.columns, *review.table.round(6).itertuples(index=False)])
