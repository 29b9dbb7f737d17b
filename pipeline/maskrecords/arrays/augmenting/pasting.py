"""Copy-paste: objects of one sample are laid over another, where they lie in their own frame."""

import dataclasses

import numpy as np

from maskrecords.arrays.frames import CONTENT, IGNORED, Frame, cut
from maskrecords.planning.draws import Draws, mix


def paste(frame: Frame, donor: Frame, draws: Draws) -> Frame:
    """The new instances come last, and hide what they cover. Crowds and regions are not pasted."""
    is_object = ~(donor.is_crowd | donor.is_region)
    coins = draws.integers("pasted", 1) + np.cumsum(is_object)
    is_pasted = is_object & (mix(coins.astype(np.uint64)).view(np.int64) < 0)

    shape, is_content, masks = frame.lines.shape, frame.covered_by(CONTENT), donor.masks
    is_covered = cut(masks.where(is_pasted[masks.owners]).covered(), shape) & is_content
    is_wanted = np.isin(donor.lines.owners, [IGNORED, *np.flatnonzero(is_pasted)])
    added = donor.lines.where(is_wanted).moved(lambda regions: cut(regions, shape) * is_covered)
    owners = np.where(added.owners == IGNORED, IGNORED, added.owners + len(frame.class_ids))
    is_kept = frame.lines.owners == CONTENT
    left = frame.lines.where(~is_kept).moved(lambda regions: regions * ~is_covered)
    return dataclasses.replace(
        frame,
        image=np.where(is_covered[..., None], cut(donor.image, shape), frame.image),
        lines=frame.lines.where(is_kept).joined(left).joined(added._replace(owners=owners)),
        class_ids=np.concatenate([frame.class_ids, donor.class_ids]),
        is_crowd=np.concatenate([frame.is_crowd, donor.is_crowd]),
        is_region=np.concatenate([frame.is_region, donor.is_region]),
    )
