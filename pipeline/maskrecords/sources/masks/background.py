"""Checks the background of a data set's masks against the few that were looked into."""

from collections.abc import Sequence

from maskrecords.sources.decisions import undecided
from maskrecords.sources.masks.meaning import MaskMeaning, describe
from maskrecords.sources.masks.polarity import flags_for_background
from maskrecords.sources.masks.probing import Probe
from maskrecords.text import counted, listed

_SURROUNDING_SHARE = 0.9


def check_background(probes: Sequence[Probe], meaning: MaskMeaning) -> list[str]:
    """Raises if the objects of binary masks lie around their zeros, as a background does.

    Returns a note if they only cover most of the masks.
    """
    border = area = 0.0
    for probe in probes:
        values = probe.mask.values
        is_object = ~meaning.ignore.covers(probe.mask, values) & (values != 0)
        if is_object.sum() > 1 and values[-1] >= 128 and not probe.mask.is_colour:
            is_object = values >= 128
        # A mask of one value says nothing about which is which.
        if is_object.any() and not is_object.all():
            border += probe.borders[is_object].sum() / probe.borders.sum()
            area += probe.areas[is_object].sum() / probe.areas.sum()
    mixed = [probe for probe in probes if len(probe.mask.values) > 1]
    blank = sum(not probe.mask.values.any() for probe in probes)
    if 2 * area <= len(mixed):
        return []
    example = max(mixed, key=lambda probe: probe.borders[1:].sum() / probe.borders.sum())
    value = int(example.mask.values[1 + example.areas[1:].argmax()])
    flags = flags_for_background(example.mask, value)
    shown = describe(value, example.mask.is_colour)
    if border >= _SURROUNDING_SHARE * (len(mixed) + blank):
        raise undecided(
            f"the value {shown} covers the border and most of the masks, such as "
            f"{example.mask.path}",
            {flags: "the objects lie on it", "--background 0": "it is the object"},
        )
    return [
        f"The value {shown} is taken as the object, and covers {area / len(mixed):.0%} of masks "
        f"such as {example.mask.path}. If it is the background, give {flags}."
    ]


def check_given_background(probes: Sequence[Probe], meaning: MaskMeaning) -> list[str]:
    """Returns a note if `--background` gives values or colours that none of the masks has."""
    masks = [probe.mask for probe in probes if not probe.is_soft]
    is_found = any(meaning.find_background(mask, mask.values).any() for mask in masks)
    if is_found or not masks or meaning.background.names:
        return []
    example = max(masks, key=lambda mask: len(mask.values))
    values = (describe(value, example.is_colour) for value in example.values.tolist())
    return [
        f"--background matches no pixel of the {counted(len(masks), 'mask')} looked at. "
        f"{example.path} holds the values {listed(values, 8)}."
    ]
