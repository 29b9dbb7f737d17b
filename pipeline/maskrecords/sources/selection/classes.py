"""Renames, merges and drops classes, in a sample's labels and in a table."""

import collections
import dataclasses
import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from maskrecords.sources.declared import distinct
from maskrecords.sources.entry import Labels
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.text import fold, listed

FORMER_CLASS = "instances renamed or dropped from the class "
"""The start of a sample's tallies by class, which show that a name was spelt as in the source."""


@dataclasses.dataclass(frozen=True)
class ClassChoice:
    """A choice among object classes, or among whole-image labels.

    Attributes:
        renames: The new name of some classes. An empty one drops its class.
        kept: The only names that are kept after that, unless there is none.
    """

    renames: Mapping[str, str] = dataclasses.field(default_factory=dict)
    kept: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.renames or self.kept)

    def renamed(self, name: str) -> str:
        return self.renames.get(name, name)

    def name_of(self, name: str) -> str:
        """Returns what a class of the source is called in the data set, or "" if it is dropped."""
        new = self.renamed(name)
        return new if not self.kept or new in self.kept else ""

    def table(self, declared: Sequence[SourceClass]) -> list[SourceClass]:
        """Returns the classes that are left, in the order of `kept` or else of the source.

        Merged classes have the source's id of the one that keeps its name, or else of the first.
        """
        left = distinct(SourceClass(self.name_of(name), id_) for name, id_ in declared)
        ids = dict(left) | {name: id_ for name, id_ in declared if self.renamed(name) == name}
        order = self.kept or [name for name, _ in left if name]
        return [SourceClass(name, ids.get(name)) for name in order]

    def apply(self, labels: Labels, meaning: MaskMeaning) -> None:
        """Changes the instances of one image. A new name may mean background, or not labelled."""
        drawn, labels.instances, gained = labels.instances, [], set()
        for instance in drawn:
            if (name := self.name_of(instance.label)) == instance.label:
                labels.instances.append(instance)
                continue
            labels.tallies[FORMER_CLASS + instance.label] += 1
            if meaning.is_ignored(self.renamed(instance.label)):
                labels.ignore.append(instance.runs)
                labels.tallies["instances ignored by --map"] += 1
            elif not name or meaning.is_background(name):
                labels.tallies["instances dropped by --map or --keep"] += 1
            else:
                add = labels.add_binary if instance in labels.binary else labels.instances.append
                add(dataclasses.replace(instance, label=name))
                gained.add(name)
        if gained:
            labels.instances = _with_united_regions(labels.instances, gained)
        if drawn and not labels.instances:
            labels.tallies["images left with no instance by --map or --keep"] += 1


def _with_united_regions(instances: Iterable[Instance], names: set[str]) -> list[Instance]:
    """A region is all of its class in an image, so those of merged classes become one."""
    groups: dict[object, list[Instance]] = collections.defaultdict(list)
    for one in instances:
        is_part = one.is_region and one.has_mask and not one.is_crowd and one.label in names
        groups[one.label if is_part else one].append(one)
    return [
        first.moved(runs.union([one.runs for one in (first, *rest)]), first.shape)
        if rest
        else first
        for first, *rest in groups.values()
    ]


def hint_at(name: str, names: Collection[str]) -> str:
    """Returns a sentence with the names that were probably meant, or else with any."""
    folded = {fold(one): one for one in sorted(names)}
    if "," in name and all(part.strip() in names for part in name.split(",")):
        return "Give the flag once for each."
    if near := difflib.get_close_matches(fold(name), folded):
        return f"Did you mean {' or '.join(repr(folded[one]) for one in near)}?"
    return f"There are {listed(map(repr, sorted(names)), 12)}." if names else "There is none."
