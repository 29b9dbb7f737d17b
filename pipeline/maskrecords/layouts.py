"""The ways that data sets are stored. Subclass `Layout` to read one of your own."""

from maskrecords.errors import Rejection
from maskrecords.sources.entry import Annotation, Entry, Frame, Labels
from maskrecords.sources.layout import Layout, Rank, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.matching.by_reference import find_images
from maskrecords.sources.matching.label_files import pair_label_files
from maskrecords.sources.source import Source
from maskrecords.storage.local import File

__all__ = [
    "Annotation",
    "Entry",
    "File",
    "Frame",
    "Labels",
    "Layout",
    "MaskFiles",
    "Rank",
    "Rejection",
    "Source",
    "SourceClass",
    "find_images",
    "pair_label_files",
]
