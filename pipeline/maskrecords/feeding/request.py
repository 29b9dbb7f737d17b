"""The targets that were asked for, checked against what a data set and its graph can give."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.feeding.anchors import anchors_of
from maskrecords.feeding.options import InputOptions
from maskrecords.feeding.planning.epochs import EpochPlan
from maskrecords.feeding.planning.totals import Totals
from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.summary_rows import PIXEL
from maskrecords.records.dataset import StoredDataset

_LOG = logging.getLogger(__name__)

MAPS = ("union", "count", "semantic", "instance_map", "boundary")
"""The targets with a value for each pixel, to which `weights` applies."""

_LISTS = ("stack", "sparse", "mini_masks", "boxes", "classes", "is_crowd", "num_instances")
_BUILT_IN = (*MAPS, "weights", *_LISTS, "grid", "label", "key")
_FROM_MASKS = (*MAPS, "stack", "sparse", "mini_masks")
_COMPANIONS = {"stack": ("num_instances",), "boxes": ("classes", "num_instances")}


@dataclasses.dataclass(frozen=True)
class Request:
    """What to make of each batch.

    Attributes:
        names: The targets that were asked for, and those that always come with them.
        extras: The targets that are outputs of the tf.Transform graph, passed on as they are.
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
    graph: TransformGraph
    names: tuple[str, ...]
    extras: frozenset[str]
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


def make_request(dataset: StoredDataset, plan: EpochPlan) -> Request:
    """Loads the graph, and raises `UsageError` for a target that cannot be made."""
    options, manifest, totals = plan.options, dataset.manifest, plan.totals
    graph = TransformGraph(options.transform or dataset.transform_folder())
    names = _names(options.targets, graph)
    _check_channels(dataset, graph, options)
    _check_masks(dataset.root, names, options, totals)
    num_classes, unknown = len(manifest.classes), []
    if options.transform:
        num_classes = len(graph.constant("class_weights")) - 1
        unknown = _unknown_classes(graph, totals)

    lacks_labels = "label" in names and _lacks_labels(dataset.root, graph, options, totals)
    has_unknown_samples = manifest.has_labels and not plan.items.is_labelled.all()
    has_unlabelled = bool(unknown) or totals.has_ignored or totals.has_crowds
    has_others = bool(unknown) or totals.has_crowds or totals.has_regions
    has_maps = not set(MAPS).isdisjoint(names)
    # `may_pad` goes through every sample, so it is asked last.
    is_weighted = options.as_supervised and (
        "weights" in names
        or options.class_weights
        or lacks_labels
        or has_unknown_samples
        or (has_maps and (has_unlabelled or plan.may_pad))
    )
    return Request(
        options=options,
        graph=graph,
        names=names,
        extras=frozenset(names) - set(_BUILT_IN),
        num_classes=num_classes,
        max_instances=_max_instances(dataset, names, options, totals),
        anchors=_anchors(dataset, options) if "grid" in names else None,
        lists_objects_only="boxes" in names and has_others,
        has_unknown_classes=bool(unknown),
        has_unlabelled_pixels=has_unlabelled,
        has_unknown_samples=has_unknown_samples,
        is_weighted=is_weighted,
    )


def _names(targets: Sequence[str], graph: TransformGraph) -> tuple[str, ...]:
    outputs = [name for name in graph.output_names if name not in (PIXEL, "image", *_BUILT_IN)]
    for name in targets:
        if name not in (*_BUILT_IN, *outputs):
            raise UsageError(
                f"targets: expected some of {list(_BUILT_IN)}, or of the tf.Transform graph's "
                f"outputs {outputs}, found {name!r}."
            )
    companions = (other for name in targets for other in _COMPANIONS.get(name, ()))
    return tuple(dict.fromkeys([*targets, *companions]))


def _anchors(dataset: StoredDataset, options: InputOptions) -> np.ndarray:
    if isinstance(options.anchors, int):
        return anchors_of(dataset, options.anchors, options)
    return np.array(options.anchors)


def _check_channels(dataset: StoredDataset, graph: TransformGraph, options: InputOptions) -> None:
    channels = dataset.manifest.channels
    if graph.channels != channels:
        raise UsageError(
            f"{graph.folder}: expected a graph for the {channels} channels of {dataset.root}, "
            f"found one for {graph.channels}. Build with --channels {graph.channels}."
        )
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


def _unknown_classes(graph: TransformGraph, totals: Totals) -> list[str]:
    names = sorted(totals.classes)
    unknown = [name for name, id in zip(names, graph.class_ids(names), strict=True) if id == 0]
    if unknown:
        _LOG.warning(
            f"{graph.folder} knows none of the classes {unknown}. They count as crowds, which "
            "have weight 0 and no boxes."
        )
    return unknown


def _lacks_labels(root: str, graph: TransformGraph, options: InputOptions, totals: Totals) -> bool:
    """Returns whether some sample's label is -1."""
    if "label_weights" not in graph.output_names:
        raise UsageError(
            f'{options.transform or root}: expected whole-image labels for the target "label", '
            "found none. Build from class folders or a table with a label column, or ask for "
            '"classes".'
        )
    labels = {label or "" for label in totals.labels}
    if options.transform:
        return any(graph.label_id(label) < 0 for label in labels)
    return "" in labels


def _max_instances(
    dataset: StoredDataset, names: Sequence[str], options: InputOptions, totals: Totals
) -> int:
    limit = options.max_instances
    if limit is None:
        return max(1, dataset.manifest.max_instances)
    counts = totals.objects if "boxes" in names else totals.instances
    if max(counts) > limit and not set(_LISTS).isdisjoint(names):
        cut = sum(samples for count, samples in counts.items() if count > limit)
        _LOG.warning(
            f"max_instances={limit} cuts {cut} of {totals.samples} samples, which have up to "
            f"{max(counts)} instances. Their first {limit} are kept."
        )
    return limit
