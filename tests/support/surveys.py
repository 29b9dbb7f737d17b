"""Writes small sources, and reads them with the layouts alone, which takes milliseconds."""

import dataclasses
import json
from pathlib import Path

import numpy as np
from PIL import Image

from maskrecords.errors import SampleError
from maskrecords.formats.detection import survey_source
from maskrecords.samples import runs
from maskrecords.sources.account import Account
from maskrecords.sources.accounting.unused import check_unused
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.survey import Survey

SHAPE = (12, 16)
PHOTO = np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)


def block(number=0, value=255, dtype=np.uint8):
    """A mask with one 3-row block, whose place and area (6, 9, 12, ...) tell its number."""
    mask = np.zeros(SHAPE, dtype)
    top = 3 * (number % 4)
    mask[top : top + 3, 1 : 3 + number] = value
    return mask


def ids(*values, dtype=np.uint8):
    """A label image whose blocks 0, 1, ... have these values."""
    return sum(block(number, value, dtype) for number, value in enumerate(values))


def coloured(*colours, background=(0, 0, 0)):
    return np.array([background, *colours], np.uint8)[ids(*range(1, len(colours) + 1))]


def with_palette(indices, palette=None):
    image = Image.fromarray(indices)
    colours = np.random.default_rng(1).integers(0, 256, (256, 3)) if palette is None else palette
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def write(root, files):
    """Writes arrays and Pillow images as pictures, text and bytes as they are, the rest as JSON."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            content = Image.fromarray(content)
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
    return Path(root)


@dataclasses.dataclass
class Reading:
    """A source's samples by key, and its rejections' reasons by path."""

    survey: Survey
    entries: dict = dataclasses.field(default_factory=dict)
    pixels: dict = dataclasses.field(default_factory=dict)
    labels: dict = dataclasses.field(default_factory=dict)
    rejected: dict = dataclasses.field(default_factory=dict)

    @property
    def areas(self):
        return {k: [(i.label, i.area) for i in v.instances] for k, v in self.labels.items()}

    @property
    def splits(self):
        return {key: entry.split for key, entry in self.entries.items()}

    @property
    def image_labels(self):
        return {key: entry.label for key, entry in self.entries.items()}

    @property
    def classes(self):
        return [known.name for known in self.survey.classes]

    @property
    def notes(self):
        return "\n".join(Account.of(self.survey).notes(self.survey, self.survey.unused))

    @property
    def images(self):
        return {entry.images[0].path for entry in self.entries.values()}

    @property
    def counts(self):
        ledger, keys = self.survey.ledger, (entry.key for entry in self.survey.entries)
        failed = (self.survey.found[key] for key in keys if key not in self.entries)
        return ledger.counts().rejecting(sum(map(ledger.own_files, failed)))

    @property
    def decided(self):
        return {one.option: (one.value, one.ground) for one in self.survey.decisions}

    def masks(self, key):
        return [runs.to_mask(one.runs, one.shape) for one in self.labels[key].instances]

    def ignored(self, key):
        return runs.area(runs.union(self.labels[key].ignore))


def last_of(reading):
    """What an update would take over from a reading."""
    survey = reading.survey
    decisions = {decision.option: decision.value for decision in survey.decisions}
    images = {entry.key: entry.images[0].path for entry in survey.entries}
    negatives = {e.key for e in survey.entries if e.is_labelled and not e.has_labels}
    meaning = survey.loader.meaning
    return LastVersion(decisions, meaning, survey.class_rows, images.keys(), negatives, images.get)


def read(src, last=None, **options):
    survey = survey_source(src, SourceOptions(**options), last)
    Account.of(survey).notes(survey, ())
    check_unused(survey.root, survey.unused)
    reading = Reading(survey, rejected={r.path: r.reason for r in survey.rejections})
    for entry in survey.entries:
        try:
            picture = survey.loader.pictures(entry)[0]
            labels = survey.loader.labels(entry, picture)
        except SampleError as error:
            reading.rejected[error.path] = error.reason
            continue
        for instance in labels.instances:
            np.testing.assert_array_equal(instance.runs, runs.union([instance.runs]), strict=True)
        reading.entries[entry.key], reading.labels[entry.key] = entry, labels
        reading.pixels[entry.key] = picture.pixels
    return reading
