"""Makes a source of a few dozen samples count as large, so that it is read in several parts."""

import contextlib
import dataclasses

import pytest

from maskrecords.building.continuing import Start
from maskrecords.building.jobs.running import Jobs
from maskrecords.building.options import BuildOptions
from maskrecords.building.scanning import dividing, listings
from maskrecords.building.scanning.scanner import Scanner
from maskrecords.sources.parts import look


@contextlib.contextmanager
def small_limits(part_files=16):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listings, "MOST_WHOLE_FILES", 0)
        patch.setattr(listings, "MOST_WHOLE_BYTES", 0)
        patch.setattr(dividing, "PART_FILES", part_files)
        patch.setattr(look, "RANDOM_BUNDLES", 6)
        yield


@dataclasses.dataclass
class _Samples:
    found: list

    def add(self, other):
        self.found += other.found


def _collect(survey, held, save):
    return _Samples([*survey.entries, *survey.rejections])


def scanned(src, **options):
    """Returns all that a scan found, and the number of parts that it took."""
    start = Start.at(src, None, BuildOptions(**options))
    with Jobs((), 0, None) as jobs:
        scanner = Scanner(src, start, listings.Listings(jobs, ""), jobs)
        scan = scanner.scan(lambda: _collect)
    account, survey = scan.account, scanner.survey
    notes = account.notes(survey, scan.unused())
    found = {
        "samples": sorted(scan.visited.found, key=lambda one: one.key),
        "unused": sorted(scan.unused()),
        "files": account.files,
        "classes": (list(account.classes), list(account.labels)),
        "decisions": {option: one.value for option, one in account.decisions.items()},
        "meaning": survey.loader.meaning,
        # Any pair is as good an example as any other.
        "notes": sorted(note for note in notes if not note.startswith("Paired by name")),
    }
    return found, scan.parts
