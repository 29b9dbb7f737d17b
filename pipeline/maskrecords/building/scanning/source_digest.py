"""A hash of all that a build would read, for a scheduler's cache."""

import dataclasses
from collections.abc import Sequence

from maskrecords.building.continuing import Start
from maskrecords.building.jobs.job import Save
from maskrecords.building.jobs.running import Jobs
from maskrecords.building.options import BuildOptions
from maskrecords.building.scanning.listings import Listings
from maskrecords.building.scanning.scanner import Scanner
from maskrecords.building.transform_graph import ANALYSIS_VERSION, code_of
from maskrecords.sources.hashing import digest, serialize
from maskrecords.sources.survey import Survey
from maskrecords.versions.fingerprints import DECODER_VERSION
from maskrecords.versions.stored_shards import HeldSample


@dataclasses.dataclass
class _Sum:
    """The sum of some hashes, which does not depend on their order."""

    value: int

    def add(self, other: "_Sum") -> None:
        self.value += other.value


def _hash_samples(survey: Survey, held: Sequence[HeldSample], save: Save) -> _Sum:
    found = *survey.entries, *survey.rejections, *survey.skipped
    return _Sum(sum(int(digest(serialize(one), 32), 16) for one in found))


def source_digest(src: str, out: str, options: BuildOptions) -> str:
    """Returns a hash of every file, annotation and function that a build into `out` would read.

    That build does not change it, although later scans go by what the build has decided.
    """
    start = Start.at(src, out, options.for_source(src))
    with Jobs(options.beam_args, options.workers, None) as jobs:
        scanner = Scanner(src, start, Listings.for_update(jobs, out, start.manifest), jobs)
        scan = scanner.scan(lambda: _hash_samples)
        stops = sorted(one.path for one in scan.unused() if one.stops)
    survey, account, meaning = scanner.survey, scan.account, scanner.survey.loader.meaning
    code = DECODER_VERSION, ANALYSIS_VERSION, code_of(options.preprocessing_fn)
    # Only a first scan opens masks to see their values, and the masks' hashes stand for those.
    declared = [] if meaning.is_named_by_value else list(account.classes)
    classes = survey.layout, meaning.model_dump_json(), declared, list(account.labels)
    return digest(serialize([code, classes, stops, scan.visited.value]), 64)
