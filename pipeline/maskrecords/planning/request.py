"""The targets that were asked for, checked against what a data set and its graph can give."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.planning.anchors import anchors_of
from maskrecords.planning.epochs import EpochPlan
from maskrecords.planning.facts import Fact, known_classes, metadata_fact, metadata_targets
from maskrecords.planning.options import InputOptions
from maskrecords.planning.totals import Totals
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Manifest
from maskrecords.text import listed

_LOG = logging.getLogger(__name__)

MAPS = ("union", "count", "semantic", "instance_map", "boundary")
"""The targets with a value for each pixel, to which `weights` applies."""

_LISTS = ("stack", "sparse", "mini_masks", "boxes", "classes", "is_crowd", "num_instances")
_BUILT_IN = (*MAPS, "weights", *_LISTS, "grid", "label", "key", "known_classes")
_FROM_MASKS = (*MAPS, "stack", "sparse", "mini_masks")
_COMPANIONS = {"stack": ("num_instances",), "boxes": ("classes", "num_instances")}


class Vocabulary(NamedTuple):
    """The ids that a reader gives, which are the manifest's unless another graph is applied.

    Attributes:
        class_ids: The id of each of the data set's classes, or 0 if it has none.
        num_classes: The highest id that a class can have.
        labels: The whole-image labels that have an id, or None if there are no such ids.
        outputs: Those of the tf.Transform graph, if the reader runs one.
    """

    class_ids: Mapping[str, int]
    num_classes: int
    labels: frozenset[str] | None
    outputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        ids = {entry.name: entry.id for entry in manifest.classes}
        return cls(ids, len(ids), frozenset(manifest.label_names) or None)


@dataclasses.dataclass(frozen=True)
class Request:
    """What to make of each batch.

    Attributes:
        names: The targets that were asked for, and those that always come with them.
        extras: The targets that are outputs of the tf.Transform graph, passed on as they are.
        facts: The targets that are looked up by a record's position.
        num_classes: The number of object classes that the graph knows.
        max_instances: The length that targets with a value for each instance are padded to.
        anchors: `[A, 2]`, if `grid` is asked for.
        lists_objects_only: `boxes` is asked for, so crowds and regions stay out of those targets.
        has_unknown_classes: The graph is another data set's, and lacks a class of this one.
        has_unlabelled_pixels: There are ignored pixels, crowds or unknown classes.
        has_unknown_samples: Some samples' labels are not known, although others' are.
        is_weighted: A supervised batch has weights as its third part.
    """

    options: InputOptions
    names: tuple[str, ...]
    extras: frozenset[str]
    facts: dict[str, Fact]
    num_classes: int
    max_instances: int
    anchors: np.ndarray | None
    lists_objects_only: bool
    has_unknown_classes: bool
    has_unlabelled_pixels: bool
    has_unknown_samples: bool
    is_weighted: bool

    @property
    def needs_rows(self) -> bool:
        """Whether the graph must run on each record's summary row."""
        from_graph = {"semantic", "classes", "grid", "label", *self.extras}
        is_needed = self.options.class_weights or self.has_unknown_classes
        return is_needed or not from_graph.isdisjoint(self.names)


def make_request(dataset: StoredDataset, plan: EpochPlan, vocabulary: Vocabulary) -> Request:
    """Raises `UsageError` for a target that cannot be made."""
    options, manifest, totals = plan.options, dataset.manifest, plan.totals
    outputs = [name for name in vocabulary.outputs if name not in ("image", *_BUILT_IN)]
    fields = metadata_targets(manifest, ("image", *_BUILT_IN, *outputs))
    names = _names(options.targets, outputs, fields)
    _check_hue(manifest, options)
    _check_masks(dataset.root, names, options, totals)
    unknown = _unknown_classes(vocabulary, options, totals)

    index = dataset.index(options.split)
    facts = {name: metadata_fact(dataset, index, fields[name]) for name in names if name in fields}
    if "known_classes" in names:
        ids, count = vocabulary.class_ids, vocabulary.num_classes
        facts["known_classes"] = known_classes(manifest, index, ids, count)
    lacks_labels = "label" in names and _lacks_labels(dataset.root, vocabulary, options, totals)
    has_unknown_samples = manifest.has_labels and not plan.items.is_labelled.all()
    has_unlabelled = bool(unknown) or totals.has_ignored or totals.has_crowds
    has_others = bool(unknown) or totals.has_crowds or totals.has_regions
    has_maps = not set(MAPS).isdisjoint(names)
    # `may_pad` goes through every sample, so it is asked last.
    is_weighted = options.as_supervised and (
        "weights" in names
        or options.class_weights
        or lacks_labels
        or any(fact.has_gaps for fact in facts.values())
        or has_unknown_samples
        or (has_maps and (has_unlabelled or plan.may_pad))
    )
    return Request(
        options=options,
        names=names,
        extras=frozenset(names).intersection(outputs),
        facts=facts,
        num_classes=vocabulary.num_classes,
        max_instances=_max_instances(dataset, names, options, totals),
        anchors=_anchors(dataset, options) if "grid" in names else None,
        lists_objects_only="boxes" in names and has_others,
        has_unknown_classes=bool(unknown),
        has_unlabelled_pixels=has_unlabelled,
        has_unknown_samples=has_unknown_samples,
        is_weighted=is_weighted,
    )


def _names(
    targets: Sequence[str], outputs: Sequence[str], fields: Mapping[str, str]
) -> tuple[str, ...]:
    for name in targets:
        if name not in (*_BUILT_IN, *outputs, *fields):
            expected = f"some of {list(_BUILT_IN)}"
            if outputs:
                expected += f", or of the tf.Transform graph's outputs {outputs}"
            if spellings := {field: target for target, field in fields.items()}:
                expected += f", or of the metadata {listed(map(repr, spellings.values()), 20)}"
            raise UsageError(f"targets: expected {expected}, found {name!r}.")
    companions = (other for name in targets for other in _COMPANIONS.get(name, ()))
    return tuple(dict.fromkeys([*targets, *companions]))


def _anchors(dataset: StoredDataset, options: InputOptions) -> np.ndarray:
    if isinstance(options.anchors, int):
        return anchors_of(dataset, options.anchors, options)
    return np.array(options.anchors)


def _check_hue(manifest: Manifest, options: InputOptions) -> None:
    channels = manifest.channels
    if options.augment.hue and channels not in (1, 3):
        raise UsageError(
            f"augment: expected grey or RGB images for hue, found {channels} channels. "
            "Use brightness and contrast."
        )


def _check_masks(root: str, names: Sequence[str], options: InputOptions, totals: Totals) -> None:
    from_masks = (*_FROM_MASKS, "weights") if options.class_weights else _FROM_MASKS
    wanted = [name for name in names if name in from_masks]
    if wanted and totals.box_only:
        raise UsageError(
            f"{root}: expected masks for the targets {wanted}, found instances with only a box in "
            f'{totals.box_only:,} samples, such as {totals.first_box_only!r}. Ask for "boxes" or '
            '"grid", or annotate their masks.'
        )
    if options.augment.paste and (totals.box_only or not max(totals.objects)):
        raise UsageError(
            f"{root}: expected single objects with masks to paste, found "
            f"{'some with only a box' if totals.box_only else 'none'}. Leave out paste. "
            "--split-objects makes objects of the regions of a class map."
        )
    if (options.augment.warps and totals.box_only) and not {"boxes", "grid"}.isdisjoint(names):
        _LOG.warning("Instances with only a box get the box around their turned or bent box.")


def _unknown_classes(vocabulary: Vocabulary, options: InputOptions, totals: Totals) -> list[str]:
    unknown = sorted(name for name in totals.classes if not vocabulary.class_ids[name])
    if unknown:
        _LOG.warning(
            f"{options.transform} knows none of the classes {unknown}. They count as crowds, which "
            "have weight 0 and no boxes."
        )
    return unknown


def _lacks_labels(root: str, vocabulary: Vocabulary, options: InputOptions, totals: Totals) -> bool:
    """Returns whether some sample's label is -1."""
    if vocabulary.labels is None:
        raise UsageError(
            f'{options.transform or root}: expected whole-image labels for the target "label", '
            "found none. Build from class folders or a table with a label column, or ask for "
            '"classes".'
        )
    return not totals.labels <= vocabulary.labels


def _max_instances(
    dataset: StoredDataset, names: Sequence[str], options: InputOptions, totals: Totals
) -> int:
    limit = options.max_instances
    if limit is None:
        return max(1, dataset.manifest.max_instances) * (2 if options.augment.paste else 1)
    counts = totals.objects if "boxes" in names else totals.instances
    if max(counts) > limit and not set(_LISTS).isdisjoint(names):
        cut = sum(samples for count, samples in counts.items() if count > limit)
        _LOG.warning(
            f"max_instances={limit} cuts {cut} of {totals.samples} samples, which have up to "
            f"{max(counts)} instances. Their first {limit} are kept."
        )
    elif options.augment.paste and 2 * max(counts) > limit and not set(_LISTS).isdisjoint(names):
        _LOG.warning(f"max_instances={limit} may cut instances that are pasted onto a sample.")
    return limit
