"""The ways that data sets are stored. Subclass `Layout` to read one of your own."""

from maskrecords.errors import Rejection
from maskrecords.sources.entry import Annotation, Entry, Frame, Labels
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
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
    "Rejection",
    "Source",
    "SourceClass",
]
