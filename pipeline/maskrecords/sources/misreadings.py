"""What release 0.1 may have read wrongly, so that an update of its data sets reads it again."""

from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.entry import Entry
from maskrecords.sources.masks.meaning import MaskMeaning

_EXTENSIONS = (".pbm", ".pgm", ".ppm", ".pnm", ".bmp", ".dib")


def has_misread_file(entry: Entry) -> bool:
    """That release rescaled PNM files, and garbled some BMPs."""
    return any(path.lower().endswith(_EXTENSIONS) for path in paths_of([entry]))


def has_misread_background(meaning: MaskMeaning) -> bool:
    """It did not find a background of 255 in a mask of one bit, or any grey in one of few."""
    return any(0 < value < 256 for value in meaning.background.values)
