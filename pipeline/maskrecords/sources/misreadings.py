"""What release 0.1 may have read wrongly, so that an update of its data sets reads it again."""

from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.entry import Entry
from maskrecords.sources.masks.meaning import GREY, MaskMeaning

_EXTENSIONS = (".pbm", ".pgm", ".ppm", ".pnm", ".bmp", ".dib")


def has_misread_file(entry: Entry) -> bool:
    """That release rescaled PNM files, and garbled some BMPs."""
    return any(path.lower().endswith(_EXTENSIONS) for path in paths_of([entry]))


def goes_by_greys(meaning: MaskMeaning) -> bool:
    """Whether a flag may mean a grey, which that release did not find in masks of few bits."""
    colours = *meaning.background.all_colours(), *meaning.ignore.colours
    return any(colour and colour % GREY == 0 for colour in colours)


def may_lack_a_class(meaning: MaskMeaning) -> bool:
    """It could take a class of a table with colours for the background, or for ignored pixels."""
    return bool(meaning.names) and (meaning.by_colour or bool(meaning.ignore.names))
