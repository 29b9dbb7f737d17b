"""Copy-paste: objects of one sample are laid over another, where they lie in their own frame."""

import dataclasses

import tensorflow as tf

from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.loaded import LoadedBatch
from maskrecords.ops import overlaps, rectangles
from maskrecords.ops.hashing import mix
from maskrecords.ops.rectangles import Rectangles


def paste(loaded: LoadedBatch, donors: LoadedBatch, share: float, draws: Draws) -> LoadedBatch:
    """Pastes onto a share of the samples. The new instances come last, and hide what they cover."""
    is_pasted = _choose(donors, share, draws)
    pasted = _inside(donors.masks.of(is_pasted), loaded.content)
    shape = tf.unstack(tf.shape(loaded.is_content, tf.int64))
    is_covered = rectangles.paint(pasted, pasted.frame, shape)[..., None] > 0
    images = tf.where(is_covered, donors.images, loaded.images)

    frame_of = tf.concat([loaded.frame_of, donors.frame_of], 0)
    order = tf.argsort(frame_of, stable=True)
    owners = tf.cast(tf.math.invert_permutation(order), tf.int64)
    masks = _joined(
        overlaps.divide(loaded.masks, pasted, shape)[1],
        pasted._replace(owner=pasted.owner + tf.size(loaded.frame_of, tf.int64)),
    )
    ignored = _joined(
        overlaps.divide(loaded.ignored, pasted, shape)[1],
        overlaps.divide(_inside(donors.ignored, loaded.content), pasted, shape)[0],
    )
    of_instances = {
        name: tf.gather(tf.concat([getattr(loaded, name), getattr(donors, name)], 0), order)
        for name in ("frame_of", "class_ids", "is_crowd", "is_region")
    }
    return dataclasses.replace(
        loaded,
        images=tf.ensure_shape(images, loaded.images.shape),
        masks=_by_owner(masks._replace(owner=tf.gather(owners, masks.owner))),
        ignored=_by_owner(ignored),
        **of_instances,
    )


def _choose(donors: LoadedBatch, share: float, draws: Draws) -> tf.Tensor:
    """Returns whether each of the donors' instances is pasted. Crowds and regions never are."""
    frames = donors.frame_of
    is_object = ~(donors.is_crowd | donors.is_region) & (donors.class_ids > 0)
    counted = tf.cast(is_object, tf.int64)
    totals = tf.math.unsorted_segment_sum(counted, frames, tf.size(draws.leaders))
    ranks = tf.cumsum(counted) - tf.gather(tf.cumsum(totals, exclusive=True), frames)
    coins = tf.gather(draws.integers("pasted", 1)[:, 0], frames) + ranks
    is_heads = tf.bitcast(mix(tf.cast(coins, tf.uint64)), tf.int64) < 0
    return is_object & is_heads & tf.gather(draws.uniform("paste")[:, 0] < share, frames)


def _inside(lines: Rectangles, content: Rectangles) -> Rectangles:
    bounds = content.take(lines.frame)
    left, right = tf.maximum(lines.left, bounds.left), tf.minimum(lines.right, bounds.right)
    is_inside = (bounds.top <= lines.top) & (lines.top < bounds.bottom) & (left < right)
    return lines._replace(left=left, right=right).where(is_inside)


def _joined(first: Rectangles, second: Rectangles) -> Rectangles:
    return Rectangles(*(tf.concat(pair, 0) for pair in zip(first, second, strict=True)))


def _by_owner(lines: Rectangles) -> Rectangles:
    return lines.take(tf.argsort(lines.owner, stable=True))
