"""Lists a source once, chooses its layout, and sorts what it holds into samples and rejections."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from maskrecords.errors import DataError
from maskrecords.layouts.entry import Entry, FileReader, Rejection
from maskrecords.layouts.grouping import Grouping
from maskrecords.layouts.layout import SourceClass
from maskrecords.layouts.loading import Loader
from maskrecords.layouts.mask_values import MaskMeaning
from maskrecords.layouts.options import SourceOptions
from maskrecords.layouts.sample_folders import SampleFolders
from maskrecords.layouts.source import open_source
from maskrecords.samples.limits import Limits


@dataclasses.dataclass(frozen=True)
class Survey:
    """What a source holds, short of its pixels.

    Attributes:
        layout: The layout's name.
        found: What the layout's scan yielded, by key.
        grouping: The rules by which `found` gives `entries`, `rejections` and `skipped`.
        loader: Reads an entry.
        entries: The samples, merged, sorted by key.
        rejections: What could not be made a sample, sorted by key.
        skipped: The keys of the images that are left out for having no labels.
        classes: The object classes that the source declares, in its order.
        labels: The same for whole-image labels.
        notes: Sentences for the user.
    """

    layout: str
    found: Mapping[str, Sequence[Entry | Rejection]]
    grouping: Grouping
    loader: Loader
    entries: Sequence[Entry]
    rejections: Sequence[Rejection]
    skipped: Sequence[str]
    classes: Sequence[SourceClass]
    labels: Sequence[SourceClass]
    notes: Sequence[str]


def survey_source(
    src: Any, options: SourceOptions, pinned: Mapping[str, Any] | None = None
) -> Survey:
    """Surveys a folder, an annotation file or a DataFrame. Raises if it holds nothing to read.

    Args:
        src: The source.
        options: How to read it.
        pinned: The `MaskMeaning` of the data set's previous version, as its manifest holds it.
    """
    source = open_source(src, options)
    layout = SampleFolders(source)
    found = collections.defaultdict(list)
    for part in layout.scan():
        found[part.key].append(part)
    if not found:
        raise DataError(f"{source.root}: found no samples.")
    grouping = Grouping(options.unlabelled or layout.unlabelled, options.group_by)
    entries, rejections, skipped = [], [], []
    for key in sorted(found):
        merged = grouping.merge(key, found[key])
        if isinstance(merged, Entry):
            entries.append(merged)
        elif isinstance(merged, Rejection):
            rejections.append(merged)
        else:
            skipped.append(key)
    limits = Limits(**{name: getattr(options, name) for name in Limits.model_fields})
    loader = Loader(FileReader(source.root, limits), MaskMeaning())
    return Survey(
        layout.name,
        found,
        grouping,
        loader,
        entries,
        rejections,
        skipped,
        layout.classes,
        layout.labels,
        layout.notes,
    )
