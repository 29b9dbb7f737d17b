"""A batch before its targets are made."""

import dataclasses
from typing import Any

import tensorflow as tf

from maskrecords.ops.rectangles import Rectangles


@dataclasses.dataclass(frozen=True)
class LoadedBatch:
    """Images with their masks as runs. Instances are listed one sample after the other.

    Attributes:
        positions: `[B]`, the position of each sample's record in the index.
        images: `[B, H, W, C]`, with their stored values, or as `Scaler.prepare` left them.
        shapes: `[B, 2]`, each image's shape before it was padded to the batch's.
        content: One rectangle for each image, the part that was not padding when it was placed.
        is_content: `[B, H, W]`, false on padding.
        masks: The runs of the instances. An instance may be left with none.
        ignored: The runs of the pixels that are not labelled.
        frame_of: For each instance, the index of its sample.
        class_ids: For each instance, its class, if `outputs` were asked for, and else 1.
        is_labelled: `[B]`, false for a sample whose labels are not known.
        outputs: Those of the tf.Transform graph for the stored records, if they were asked for.
    """

    keys: tf.Tensor
    positions: tf.Tensor
    images: tf.Tensor
    shapes: tf.Tensor
    content: Rectangles
    is_content: tf.Tensor
    masks: Rectangles
    ignored: Rectangles
    frame_of: tf.Tensor
    class_ids: tf.Tensor
    is_crowd: tf.Tensor
    is_region: tf.Tensor
    is_labelled: tf.Tensor
    outputs: dict[str, Any]
