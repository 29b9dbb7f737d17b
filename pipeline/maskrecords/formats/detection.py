"""Chooses the layout of a source, by the evidence and the rank that each layout declares."""

import contextlib
import functools
import gc
from typing import Any, NamedTuple

from maskrecords.errors import DataError, MaskRecordsError, UsageError
from maskrecords.formats.registry import registered_layouts
from maskrecords.options import load_callable
from maskrecords.sources import names
from maskrecords.sources.accounting import unread_formats
from maskrecords.sources.accounting.unused import Excuse
from maskrecords.sources.drawings.layout import DrawnLayout
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.layout import Layout, Rank
from maskrecords.sources.lister import IndivisibleError, Lister, UnsuitedError
from maskrecords.sources.listing import PICTURE_EXTENSIONS
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.naming import Naming
from maskrecords.sources.source import Source, open_source
from maskrecords.sources.survey import Survey, survey_layout
from maskrecords.sources.tabular import Tabular
from maskrecords.sources.unlabelled import Negatives
from maskrecords.storage.local import File
from maskrecords.text import listed

# The first of these options that is given decides which layouts are tried.
_CHOOSING_OPTIONS = ("path_column", "label_column", "mask_column", "masks")


class _Fit(NamedTuple):
    layout: Layout
    evidence: str


def survey_source(
    src: Any,
    options: SourceOptions,
    last: LastVersion | None = None,
    keeps_splits: bool = True,
    lister: Lister | None = None,
    naming: Naming | None = None,
    negatives: Negatives | None = None,
) -> Survey:
    """Runs `survey_layout` on a folder, an annotation file or a DataFrame.

    If `lister` shows only a part of the source, `naming` is what the source was divided by.
    """
    source = open_source(
        src,
        options,
        last=last or LastVersion(),
        keeps_splits=keeps_splits,
        lister=lister or Lister(),
    )
    # A survey makes millions of lasting objects, which the collector would scan over and over.
    was_collecting = gc.isenabled()
    gc.disable()
    layout = None
    try:
        layout = choose_layout(source) if naming is None else _layout_of_part(source, naming)
        survey = survey_layout(layout, _excuse_of(layout), negatives)
        if naming and not layout.naming:
            raise IndivisibleError("its masks' names do not start with those of their images")
    except UsageError:
        _refuse_known_export(source, layout)
        raise
    finally:
        if was_collecting:
            gc.enable()
    if not naming and not survey.entries and survey.rejections:
        _refuse_known_export(source, layout)
    return survey


def _refuse_known_export(source: Source, layout: Layout | None) -> None:
    """Names a tool's export of masks, unless its own layout or flags say how to read it."""
    options = source.options
    if options.classes or options.masks or options.pair_by or isinstance(layout, DrawnLayout):
        return
    listings = source.listings.values()
    paths = (file.path for listing in listings for file in (*listing.pictures, *listing.others))
    if known := unread_formats.by_names(paths):
        found = f"expected labels that can be read as they are, found {known.name}"
        raise UsageError(f"{source.root}: {found}. {known.way_out}.") from None


def _layout_of_part(source: Source, naming: Naming) -> Layout:
    """A part that was cut by the wrong names has no layout, or a wrong one."""
    try:
        layout = choose_layout(source)
    except MaskRecordsError as error:
        raise UnsuitedError("no one layout fits a part of it") from error
    if layout.naming != naming:
        raise UnsuitedError("the names of its files do not tell its samples apart")
    return layout


def choose_layout(source: Source) -> Layout:
    """Returns the layout that `--layout` names, the last version's, or the highest-ranking."""
    if source.options.layout is not None:
        layout = _named_layout(source.options.layout)(source)
        layout.decisions.record("layout", layout.name, "option")
        return layout
    candidates = _candidates(source)
    last = [kind for kind in candidates if kind.name == source.last.decisions.get("layout")]
    for layout, _ in _best_fits(source, [kind for kind in last if kind.rank > Rank.FALLBACK]):
        # One that has found no labels gives way, as soon as there are some.
        if layout.rank not in (Rank.FALLBACK, Rank.STRUCTURE):
            layout.decisions.record("layout", layout.name, "last version")
            return layout
    fits = sorted(_best_fits(source, candidates), key=lambda fit: fit.layout.name)
    if not fits:
        raise _nothing_fits(source, candidates)
    if len(fits) > 1:
        found = " and ".join(f"{layout.name} ({evidence})" for layout, evidence in fits)
        choices = " or ".join(f"--layout {layout.name}" for layout, _ in fits)
        raise UsageError(f"{source.root}: expected one layout, found {found}. Give {choices}.")
    layout, evidence = fits[0]
    layout.decisions.record("layout", layout.name, "evidence", f"the source has {evidence}")
    return layout


def _excuse_of(layout: Layout) -> Excuse:
    """An option that chooses among labels excuses the files that it chose against."""
    source, options = layout.source, layout.source.options
    is_own = type(layout) not in registered_layouts().values()
    if is_own or source.frame is not None or (options.layout and layout.rank <= Rank.FOLDER_NAMES):
        return lambda file: True
    is_chosen = options.layout or any(getattr(options, name) for name in _CHOOSING_OPTIONS)

    @functools.cache
    def rivals(extension: str) -> bool:
        """Whether another layout fits that reads files of this kind."""
        is_picture = extension in PICTURE_EXTENSIONS
        for kind in registered_layouts().values():
            reads_them = extension in kind.extensions or extension in kind.label_extensions
            if (
                kind is not type(layout)
                and kind.rank >= Rank.BOXES
                and (reads_them or (is_picture and not kind.extensions))
            ):
                with contextlib.suppress(MaskRecordsError):
                    if kind(source).evidence():
                        return True
        return False

    def is_excused(file: File) -> bool:
        extension = names.extension_of(file.path)
        if source.named:
            return extension not in layout.label_extensions
        if extension in PICTURE_EXTENSIONS and (options.images or options.masks):
            return True
        return bool(is_chosen) and rivals(extension)

    return is_excused


def _candidates(source: Source) -> list[type[Layout]]:
    kinds = registered_layouts().values()
    if source.frame is not None:
        return [kind for kind in kinds if issubclass(kind, Tabular)]
    if source.named:
        return [kind for kind in kinds if names.extension_of(source.named.path) in kind.extensions]
    for option in _CHOOSING_OPTIONS:
        if getattr(source.options, option):
            return [kind for kind in kinds if option in kind.chosen_by]
    return list(kinds)


def _best_fits(source: Source, kinds: list[type[Layout]]) -> list[_Fit]:
    """Looking for evidence takes time and may raise, so a layout that cannot win is not asked."""

    @functools.cache
    def fit_of(kind: type[Layout]) -> _Fit | None:
        if any(fit_of(other) for other in kinds if kind.name in other.refines):
            return None
        layout = kind(source)
        evidence = layout.evidence()
        return _Fit(layout, evidence) if evidence else None

    fits, best = [], Rank.FALLBACK
    for kind in kinds:
        if kind.rank >= best and (fit := fit_of(kind)):
            fits.append(fit)
            best = max(best, fit.layout.rank)
    return [fit for fit in fits if fit.layout.rank == best]


def _nothing_fits(source: Source, kinds: list[type[Layout]]) -> MaskRecordsError:
    if source.named:
        expected = " or ".join(kind.looks_for for kind in kinds)
        fix = "Unpack an archive, save a spreadsheet as CSV, or give the folder of the images."
        return UsageError(
            f"{source.root}/{source.named.path}: expected "
            f"{expected or 'a folder, or a JSON, YAML or CSV file'}, found another kind of file. "
            f"{'Export it as COCO JSON.' if kinds else fix}"
        )
    others = [file.path for file in source.listing.others]
    contents = f"It holds {listed(others, 3)}." if others else "It is empty."
    if known := next(filter(None, map(unread_formats.by_extension, others)), None):
        contents += f" Some seem to be {known.name}. {known.way_out}."
    wanted = "".join(f"\n  {kind.name}: {kind.looks_for}" for kind in kinds)
    return DataError(
        f"{source.root}: found no samples, and no image. {contents} Looked for:{wanted}"
    )


def _named_layout(given: Any) -> type[Layout]:
    layouts = registered_layouts()
    if isinstance(given, str) and ":" not in given:
        if (name := given.lower().replace("_", "-")) in layouts:
            return layouts[name]
    elif isinstance(given, str | type):
        found = load_callable(given, "layout")
        if isinstance(found, type) and issubclass(found, Layout):
            return found
    raise UsageError(
        f"--layout: expected {', '.join(layouts)}, or a subclass of maskrecords.layouts.Layout as "
        f"module:Class, found {given!r}."
    )
