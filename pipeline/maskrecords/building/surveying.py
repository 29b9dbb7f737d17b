"""Looks at a source in the light of the data set that it is to update."""

import dataclasses
import uuid
from collections.abc import Iterable
from typing import Any

from maskrecords import storage
from maskrecords.building.continuing import Previous, as_flags, kept_options
from maskrecords.building.options import BuildOptions
from maskrecords.errors import UsageError
from maskrecords.formats.detection import survey_source
from maskrecords.records.manifest import Manifest, find_lost_manifest, find_manifest
from maskrecords.records.stored_samples import StoredSample
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.survey import Survey
from maskrecords.versions import losses
from maskrecords.versions.inventory import Inventory


@dataclasses.dataclass(frozen=True)
class Look:
    """A source's survey, and what it was made with.

    Attributes:
        options: Those that were given, and those that are `kept` from the last version.
        manifest: The last version's, if there is one.
        previous: That version, unless `--reset` was given.
        inventory: Its shards.
    """

    survey: Survey
    options: BuildOptions
    kept: dict[str, Any]
    manifest: Manifest | None
    previous: Previous | None
    inventory: Inventory

    def check_labels(self, samples: Iterable[StoredSample]) -> None:
        """Raises if these samples lose or change too many labels, and no option says why."""
        options, survey = self.options, self.survey
        if self.previous and not self.previous.may_relabel(options.for_manifest(survey.root)):
            published, has_table = self.inventory.published, bool(survey.class_rows)
            losses.check_labels(published, samples, options.max_removed, may_rename=has_table)


def last_manifest(root: str) -> Manifest | None:
    return find_manifest(root) or find_lost_manifest(root)


def look_at(src: Any, root: str, given: BuildOptions) -> Look:
    """Surveys a source for a build into the folder `root`, and writes nothing."""
    storage.configure(given.beam_args)
    manifest, inventory = last_manifest(root), Inventory(root, uuid.uuid4().hex[:12])
    if manifest:
        inventory.add_published(manifest)
    previous = Previous(manifest, inventory) if manifest and not given.reset else None
    kept = kept_options(given, previous.manifest) if previous else {}
    options = BuildOptions(**{name: getattr(given, name) for name in given.model_fields_set} | kept)
    try:
        last = previous.for_scan() if previous else LastVersion()
        survey = survey_source(src, options, last, keeps_splits=not options.splits)
    except UsageError as error:
        if not kept:
            raise
        hint = f"The last version's {as_flags(kept)} still held. --reset forgets that."
        raise UsageError(f"{error}\n{hint}") from None
    return Look(survey, options, kept, manifest, previous, inventory)
