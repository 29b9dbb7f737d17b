"""Surveys a large source a part at a time, and checks that this changes nothing.

Each part is read together with the look, whose samples must come out as they did alone. If they do
not, the part holds something that bears on how the whole source is to be read.
"""

import dataclasses
import functools
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from maskrecords import storage
from maskrecords.errors import DataError
from maskrecords.formats.detection import survey_source
from maskrecords.formats.registry import registered_layouts
from maskrecords.sources import names
from maskrecords.sources.accounting import documents
from maskrecords.sources.accounting.ledger import paths_of
from maskrecords.sources.accounting.shared import SharedFiles
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.lister import IndivisibleError
from maskrecords.sources.listing import is_picture, start_of
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.parts.claims import Claims
from maskrecords.sources.parts.cutting import pieces_of
from maskrecords.sources.parts.naming import Naming
from maskrecords.sources.parts.part import Mention, Part, PartLister, Piece, lies_in
from maskrecords.sources.split_lists import cut_list
from maskrecords.sources.survey import Survey
from maskrecords.sources.unlabelled import Negatives
from maskrecords.storage.local import File

_DOCUMENTS = names.vocabulary("json jsonl csv tsv txt xml")
_MENTIONING_BYTES = 1 << 16
_MOST_MENTIONS = 64


def known_namings() -> list[Naming]:
    return list(dict.fromkeys(k.naming for k in registered_layouts().values() if k.naming))


def claim(file: File, claims: Claims, options: SourceOptions, may_cut: bool) -> Iterable[Piece]:
    """Returns a file with its bundle or, for a document, each of its records with theirs."""
    if may_cut and names.extension_of(file.path) in _DOCUMENTS:
        tries = (kind.cut(file, claims, options) for kind in registered_layouts().values())
        if cuts := next(filter(None, tries), None) or cut_list(file, claims):
            return pieces_of(file, cuts, claims)
    return [(claims.bundle_of(file.path), file), *_mentions(file, claims)]


def _mentions(file: File, claims: Claims) -> list[Piece]:
    """Returns the first samples that a document names, unless it is one sample's own."""
    if names.extension_of(file.path) not in documents.EXTENSIONS or claims.look_up(file.path)[1]:
        return []
    text = start_of(file.path, _MENTIONING_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    found: set[int] = set()
    for bundle, is_known in map(claims.look_up, dict.fromkeys(documents.mentioned(text))):
        if is_known and len(found) < _MOST_MENTIONS:
            found.add(bundle)
    return [(bundle, Mention(file.path)) for bundle in found]


class PartSurvey(NamedTuple):
    """The survey of a part's own samples and files, and what it made of those that all parts see.

    `asked` holds the locations outside the divided folders that it depends on.
    """

    survey: Survey
    shared: SharedFiles
    asked: set[str]


@dataclasses.dataclass(frozen=True)
class Division:
    """How a source is divided, and what the look at it showed.

    Attributes:
        folders: The folders that were listed.
        outputs: The data sets that lie in them, and are no part of the source.
        documents: The files outside them that were cut.
        look: The few bundles that the decisions were made from.
        survey: That of the look.
    """

    src: str
    options: SourceOptions
    folders: Sequence[str]
    outputs: tuple[str, ...]
    documents: Sequence[File]
    claims: Claims
    look: Part
    survey: Survey

    @functools.cached_property
    def look_bundles(self) -> set[int]:
        return self.look.bundles()

    def survey_part(self, part: Part, last: LastVersion, negatives: Negatives) -> PartSurvey:
        """Surveys the bundles that the look lacks. `last` has the stored samples among them."""
        part = part.only(part.bundles() - self.look_bundles)
        look, (survey, lister) = self.survey, self._survey(self.look + part, last, negatives)
        _check_same_reading(look, survey)
        shared = self._shared_paths(survey, part)
        own = survey.without(look.found.keys(), look.ledger.paths() | shared, look)
        _check_bundles(own, part, self.folders)
        return PartSurvey(own, SharedFiles.of(survey, shared), lister.asked)

    def survey_look(self, last: LastVersion, negatives: Negatives) -> PartSurvey:
        """Does the same for the look's own bundles, now that the last version's are known."""
        look, (survey, lister) = self.survey, self._survey(self.look, last, negatives)
        shared = self._shared_paths(survey, self.look)
        own = dataclasses.replace(
            survey.without((), shared),
            classes=look.classes,
            remarks=[*(note for note in look.remarks if isinstance(note, str)), *survey.remarks],
        )
        return PartSurvey(own, SharedFiles.of(survey, shared), lister.asked)

    def _survey(
        self, part: Part, last: LastVersion, negatives: Negatives
    ) -> tuple[Survey, PartLister]:
        look, lister = self.survey, PartLister(part, self.folders)
        made = {decision.option: decision for decision in look.decisions}
        decided = {option: decision.value for option, decision in made.items()}
        meaning = look.loader.meaning
        last = dataclasses.replace(last, decisions=decided, meaning=meaning, trusts_meaning=True)
        survey = survey_source(
            self.src, self.options, last, look.keeps_splits, lister, self.claims.naming, negatives
        )
        decisions = [
            made[one.option] if decided.get(one.option) == one.value else one
            for one in survey.decisions
        ]
        return dataclasses.replace(survey, decisions=decisions), lister

    def _shared_paths(self, survey: Survey, part: Part) -> set[str]:
        """Returns the paths of the documents, which belong to no one sample."""
        look, documents = self.survey, self.look.headers | part.headers
        others = (path for path in look.ledger.paths() if not is_picture(path))
        cut = (path for path in survey.ledger.paths() if _location(survey, path) in documents)
        return {*cut, *(path for path in others if not look.ledger.uses.get(path))}


def survey_look(
    src: str,
    options: SourceOptions,
    last: LastVersion,
    keeps_splits: bool,
    folders: Sequence[str],
    claims: Claims,
    look: Part,
) -> Survey:
    """Makes the decisions, or raises `IndivisibleError` if the bundles are not whole samples."""
    try:
        lister = PartLister(look, folders)
        survey = survey_source(src, options, last, keeps_splits, lister, claims.naming)
    except DataError as error:
        raise IndivisibleError("a part of it cannot be read by itself") from error
    if 2 * len(survey.rejections) > len(survey.entries):
        raise IndivisibleError("many of its labels find no image among the files of their name")
    _check_bundles(survey, look, folders)
    return survey


def _location(survey: Survey, path: str) -> str:
    location = storage.join(survey.root, path)
    return location if storage.is_remote(location) else posixpath.normpath(location)


def _check_bundles(survey: Survey, part: Part, folders: Sequence[str]) -> None:
    bundles = {file.path: bundle for bundle, file in part.files}
    for key, parts in survey.found.items():
        locations = [_location(survey, path) for path in paths_of(parts)]
        found = {bundles.get(one) for one in locations if one in bundles or lies_in(folders, one)}
        if len(found) > 1 or None in found:
            raise IndivisibleError(f"the files of {key} are not named after one another")


def _check_same_reading(look: Survey, survey: Survey) -> None:
    def reading(one: Survey) -> Mapping[str, Any]:
        documents = {path for path, count in one.ledger.uses.items() if not count}
        return {
            "layout": (one.layout, one.root, one.grouping),
            "meaning of masks": (one.loader.meaning, one.loader.keeps_crowds, one.class_rows),
            "documents": {path for path in documents if look.ledger.uses.get(path) == 0},
            **dict(_outcomes(one, look)),
        }

    before, now = reading(look), reading(survey)
    for name in before.keys() | now.keys():
        if before.get(name) != now.get(name):
            raise IndivisibleError(f"some of its files change how others are read ({name})")


def _outcomes(survey: Survey, look: Survey) -> Iterator[tuple[str, Any]]:
    """Leaves out whether an image without labels is a negative, which is settled apart."""
    for entry in survey.entries:
        if entry.key in look.found:
            yield f"sample {entry.key}", entry._replace(is_labelled=None)
    for key in (*survey.skipped, *(rejection.key for rejection in survey.rejections)):
        if key in look.found:
            yield f"sample {key}", "left out"
