"""Stops a build if another column of the table names the samples too, and names other ones."""

import dataclasses
import shlex
from collections.abc import Collection, Iterator, Mapping

from maskrecords.errors import UsageError
from maskrecords.sources.metadata.naming import Samples, stem_of
from maskrecords.sources.metadata.side_table import Rival, SideTable
from maskrecords.sources.remarks import Examples, Remark

# A rival must name this share of as many samples as the chosen column. Numbers do so by chance.
_SHARE_OF_NAMES, _SHARE_OF_NUMBERS = 0.5, 0.9
_JOINED = "\0joined"


def count_rivals(
    path: str, table: SideTable, samples: Samples, joined: Collection[str]
) -> Iterator[Remark]:
    """Yields counts that say nothing, but raise once all parts together show a rival."""
    yield Remark(_JOINED, joined, conclude=_say_nothing)
    for rival in table.rivals:
        named, disputed = set(), set()
        for name, cell in table.cells_of(rival, samples.stems):
            if len(keys := samples.find(cell)[0]) == 1:
                named |= keys
                if name and stem_of(name) != stem_of(cell) and samples.find(name)[0] != keys:
                    disputed |= keys
        contest = _Contest(path, table.heading, rival)
        yield Remark(contest.named, named, conclude=_say_nothing)
        yield Remark(contest.disputed, disputed, conclude=contest.conclude)


def _say_nothing(totals: Mapping[str, Examples]) -> str:
    return ""


@dataclasses.dataclass(frozen=True)
class _Contest:
    path: str
    heading: str
    rival: Rival

    @property
    def named(self) -> str:
        return f"\0named by {self.rival.place}"

    @property
    def disputed(self) -> str:
        return f"\0disputed by {self.rival.place}"

    def conclude(self, totals: Mapping[str, Examples]) -> str:
        share = _SHARE_OF_NUMBERS if self.rival.has_numbers else _SHARE_OF_NAMES
        if totals[self.named].count < share * totals.get(_JOINED, Examples()).count:
            return ""
        one, other = self.heading, self.rival.heading
        raise UsageError(
            f"{self.path}: expected one column that names the samples, found {one!r} and "
            f"{other!r}, which disagree on the row of {totals[self.disputed].listed()}. Say which "
            f"names the sample that a row is about, with --metadata-column {shlex.quote(one)} or "
            f"--metadata-column {shlex.quote(other)}."
        )
