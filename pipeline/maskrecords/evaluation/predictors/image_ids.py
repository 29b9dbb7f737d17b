"""Finds the samples that the numbers in COCO's `image_id` stand for."""

import collections
from collections.abc import Collection, Mapping

from maskrecords.errors import DataError, UsageError
from maskrecords.evaluation.predictors.predictor import Scope
from maskrecords.records import examples, keys
from maskrecords.records.codec import id_from_key
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Row
from maskrecords.sources import names
from maskrecords.text import listed

_PROBED = 50


def keys_of_ids(
    path: str, numbers: set[int], wholes: Mapping[str, str], scope: Scope
) -> dict[int, str]:
    """An id is the source's, or an export's. Some tools make one of a file's name."""
    by_id, by_name = collections.defaultdict(set), collections.defaultdict(set)
    for row in scope.dataset.labelled_rows(scope.split):
        key, whole = row.summary.key, wholes[row.summary.key]
        if (own := _source_id(scope.dataset, row)) != id_from_key(key):
            by_id[own].add(whole)
        by_id[id_from_key(key)].add(key)
        by_id[id_from_key(whole)].add(whole)
        if (name := names.name_of(whole)).isdecimal():
            by_name[int(name)].add(whole)
    are_ids, are_names = (len(numbers & each.keys()) for each in (by_id, by_name))
    odd = min((n for n in numbers if by_id.get(n) != by_name.get(n)), default=None)
    if not (reading := scope.options.image_ids) and odd is not None and are_ids == are_names > 0:
        raise UsageError(
            f"{path}: expected image ids with one meaning, found some that are the source's ids of "
            f"images and the names of others, such as {odd}. Give --image-ids source or "
            "--image-ids names."
        )
    owners = by_name if reading == "names" or (not reading and are_names > are_ids) else by_id
    if owners is by_name and not reading and scope.stored.manifest.layout == "coco":
        scope.notes.warn(
            f"{path}: its image ids are taken as the images' names, which they fit better than the "
            "source's ids. --image-ids settles it."
        )
    found = {number: owners[number] for number in sorted(numbers & owners.keys())}
    for number, rivals in found.items():
        if len(rivals) > 1:
            raise DataError(
                f"{path}: expected the image_id {number} to be one sample's, found "
                f"{listed(sorted(rivals))}. Give each detection its image's `file_name`, or score "
                "only the samples of one annotation file, with --split or --keys."
            )
    if owners is by_id and (other := _other_owner(found, wholes, scope)):
        scope.notes.warn(
            f"{path}: its image ids are taken as those of the samples that are scored, but others "
            f"have them too, such as {other}. Check that the file is for this split."
        )
    return {number: min(rivals) for number, rivals in found.items()}


def _other_owner(numbers: Collection[int], wholes: Collection[str], scope: Scope) -> str | None:
    """Some tools count each split's images from the start, which a few of them show."""
    stored, scored = scope.stored, {*wholes}
    for split in stored.manifest.splits:
        rows = stored.rows(split)
        for row in rows[:: max(len(rows) // _PROBED, 1)]:
            is_other = row.summary.key not in scored and "@" not in row.summary.key
            if is_other and _source_id(stored, row) in numbers:
                return row.summary.key
    return None


def _source_id(dataset: StoredDataset, row: Row) -> int:
    return int(examples.Parsed(dataset.record(row))[keys.SOURCE_ID])
