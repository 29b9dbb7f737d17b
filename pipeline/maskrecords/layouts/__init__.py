"""The ways that data sets are stored. Subclass `Layout` to read one of your own."""

from maskrecords.layouts.entry import Annotation, Entry, Frame, Labels, Rejection
from maskrecords.layouts.layout import Layout, SourceClass
from maskrecords.layouts.mask_files import MaskFiles
from maskrecords.layouts.source import Source
from maskrecords.storage import File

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
