"""What the parts of a merge must agree on, and what its manifest can say for them all."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from maskrecords.building import transform_graph
from maskrecords.building.continuing import as_flags, is_loadable
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.errors import DataError, UsageError
from maskrecords.merging.options import NO_FUNCTION
from maskrecords.merging.parts import Part
from maskrecords.options import as_names
from maskrecords.records.manifest import Manifest, StoredDecision
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.text import listed
from maskrecords.versions.contents import Contents

_MIXED_LAYOUT = "mixed"
_FOLDED_SPLITS = {"train", "eval"}


def _grouped(parts: Sequence[Part], value_of: Callable[[Manifest], Any]) -> dict[Any, list[Part]]:
    groups = collections.defaultdict(list)
    for part in parts:
        groups[value_of(part.manifest)].append(part)
    return groups


def _described(groups: dict[Any, list[Part]]) -> str:
    return "; ".join(f"{value} in {listed(p.name for p in own)}" for value, own in groups.items())


def _advice(parts: Sequence[Part], flags_for: Callable[[Manifest], str]) -> str:
    steps = (part.how_to_rebuild(flags) for part in parts if (flags := flags_for(part.manifest)))
    return ", and ".join(steps)


def check_pixels(parts: Sequence[Part]) -> None:
    """Raises unless all images have the same channels, type and no-data value."""
    if len(groups := _grouped(parts, lambda manifest: manifest.pixels)) > 1:
        raise DataError(
            f"Expected one kind of pixel in all data sets, found {_described(groups)}. A merge "
            f"converts no image, so {_pixel_advice(parts)}."
        )
    orders = _grouped([part for part in parts if _channel_files(part.manifest)], _channel_files)
    if len(orders) > 1 and len({frozenset(as_names(order)) for order in orders}) == 1:
        first = next(iter(orders))
        flags = as_flags({"channel_files": first})
        advice = _advice(parts, lambda one: flags if _channel_files(one) not in ("", first) else "")
        raise DataError(
            f"Expected the channels in one order, found {_described(orders)}. First {advice}."
        )


def _channel_files(manifest: Manifest) -> str:
    return str(manifest.decided.get("channel_files", ""))


def _pixel_advice(parts: Sequence[Part]) -> str:
    """Advises the channels and the type that lose nothing of any part."""
    formats = [part.manifest.pixels for part in parts]
    dtype = np.result_type(*(one.dtype for one in formats)).name
    channels = formats[0].channels
    if any(one.channels != channels for one in formats):
        bands = {kind.bands for part in parts for kind in Contents(part.shards).kinds}
        if not bands <= {1, 3}:
            return "give the sources the same channels, in the same order, and build them again"
        has_alpha = dtype.startswith("uint") and any(one.channels in (2, 4) for one in formats)
        channels = (3 if any(one.channels >= 3 for one in formats) else 1) + has_alpha
    markers = {one.no_data for one in formats} - {None}
    if len(markers) > 1 or (markers and {one.dtype for one in formats} == {"uint8", "uint16"}):
        return (
            "save the sources' images in one type and with one value for missing pixels, and "
            "build them again"
        )
    marker = next(iter(markers), None)

    def flags_for(manifest: Manifest) -> str:
        wanted = {
            f"--channels {channels}": manifest.channels != channels,
            "--depth 16" if dtype == "uint16" else f"--dtype {dtype}": manifest.dtype != dtype,
            f"--no-data={marker!r}": manifest.no_data != marker,
        }
        return " ".join(flag for flag, is_needed in wanted.items() if is_needed)

    advice = f"first {_advice(parts, flags_for)}"
    if any(one.no_data != marker for one in formats):
        advice += f". That is right only if no real pixel there has the value {marker:g}"
    return advice


def shared_folds(parts: Sequence[Part]) -> int:
    """Returns the number of folds. A part that is only for testing needs none."""
    folded = [p for p in parts if p.manifest.folds or _FOLDED_SPLITS & p.manifest.splits.keys()]
    groups = _grouped(folded, lambda manifest: manifest.folds)
    most = max(groups, default=0)
    if len(groups) > 1:
        advice = _advice(folded, lambda one: f"--folds {most}" if one.folds != most else "")
        raise DataError(
            f"Expected one number of folds, found {_described(groups)}. A merge moves no sample, "
            f"so first {advice}."
        )
    return most


def shared_function(parts: Sequence[Part], given: Any) -> Any:
    """Returns the `preprocessing_fn` that was given, or else the one that all the parts have."""
    advice = f"Give --preprocessing-fn MODULE:FUNCTION, or --preprocessing-fn {NO_FUNCTION}."
    groups = _grouped(parts, lambda one: one.options.get("preprocessing_fn") or NO_FUNCTION)
    if not given and len(groups) > 1:
        raise UsageError(
            f"Expected one preprocessing function, found {_described(groups)}. The merge is "
            f"analyzed anew, with one for all. {advice}"
        )
    function = given or next(iter(groups))
    if function == NO_FUNCTION:
        return None
    if isinstance(function, str) and not is_loadable(function):
        raise UsageError(
            f"Expected a preprocessing function that can be loaded, found only the name "
            f"{function!r}, as is stored of a Python object. {advice}"
        )
    try:
        transform_graph.code_of(function)
    except UsageError as error:
        raise UsageError(f"{error} {advice}") from None
    return function


def _shape_flags(manifest: Manifest) -> str:
    """Leaves out the overlap, since tiles of one size suit one model whatever they share."""
    shapes = ShapeOptions.taken_from(manifest.options)
    return as_flags({"size": shapes.size, "resize": shapes.resize}) if shapes.size else "no --size"


def _reading_flags(manifest: Manifest) -> str:
    """Returns how a model's `predict` would read its files, had it learned from this data set."""
    options = {name: manifest.options.get(name) for name in ArrayOptions.model_fields}
    options["channel_files"] = _channel_files(manifest) or None
    options["layout"] = "nnunet" if manifest.layout == "nnunet" and manifest.channels > 1 else None
    given = {name: value for name, value in options.items() if value is not None}
    return as_flags(given) or "the defaults"


def shared_fields(parts: Sequence[Part]) -> dict[str, Any]:
    """Returns the manifest's fields that follow from those of the parts.

    `train` takes from them how its model is to read and resize images. What the parts differ in
    is left at its default, which `differences` warns of.
    """
    manifests = [part.manifest for part in parts]

    def common(value_of: Callable[[Manifest], Any]) -> Any:
        values = set(map(value_of, manifests))
        return values.pop() if len(values) == 1 else None

    shapes = ShapeOptions()
    if common(_shape_flags):
        each = (ShapeOptions.taken_from(manifest.options) for manifest in manifests)
        shapes = max(each, key=lambda one: one.overlap)
    options = shapes.model_dump(mode="json")
    for name in ArrayOptions.model_fields:
        values = {manifest.options.get(name) for manifest in manifests}
        options[name] = values.pop() if len(values) == 1 else None
    # A reader must know if the sequences of any part have holes, as this and a hash leave.
    options["drop_empty"] = max(one.options.get("drop_empty") or 0 for one in manifests) or None
    decisions = []
    if files := common(_channel_files):
        decisions.append(StoredDecision(option="channel_files", value=files, ground="declared"))
    ways = {manifest.split_by for manifest in manifests}
    tallies = sum(
        (collections.Counter(one.tallies) for one in manifests), collections.Counter[str]()
    )
    return {
        **manifests[0].pixels._asdict(),
        "depth": manifests[0].depth,
        "layout": common(lambda manifest: manifest.layout) or _MIXED_LAYOUT,
        "options": options,
        "decisions": tuple(decisions),
        "mask_meaning": {},
        "split_by": next((way for way in ("key", "group") if way in ways), min(ways)),
        "tallies": dict(sorted(tallies.items())),
    }


def differences(parts: Sequence[Part]) -> Iterator[str]:
    """Yields warnings about parts that can be read together, but were not built alike."""
    if len(groups := _grouped(parts, _shape_flags)) > 1:
        yield (
            f"The parts were resized differently: {_described(groups)}. Their records stay as "
            "they are, so give a size when you read them. A model of `maskrecords train` will "
            "resize new images only by its own --size and --resize. To have it repeat the build's "
            "resizing, build all parts with the same --size and --resize."
        )
    if len(groups := _grouped(parts, _reading_flags)) > 1:
        yield (
            f"The parts' images were read differently: {_described(groups)}. Check that their "
            "channels and slices mean the same. For a model of `maskrecords train`, `predict` "
            "will read files by the default of each option that differs."
        )
    for name in sorted({name for part in parts for name in part.manifest.metadata}):
        owners = [part for part in parts if name in part.manifest.metadata]
        groups = _grouped(owners, lambda manifest: manifest.metadata[name])  # noqa: B023
        if len(groups) > 1 and groups.keys() != {"int", "float"}:
            yield (
                f"The metadata field {name!r} is {_described(groups)}. Each sample keeps its "
                "value, but the table will have them all as text."
            )
