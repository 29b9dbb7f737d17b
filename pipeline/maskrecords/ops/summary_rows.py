"""The inputs of the tf.Transform graph: one small row for each record, with no pixels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from maskrecords.records import keys
from maskrecords.records.keys import Feature

PIXEL = "pixel"
"""The input that holds an image's pixels, `[-1, C]`, at run time, and its mean in the analysis.

A graph's inputs need known shapes, so it scales rows of pixels and never sees a whole image.
"""

FROM_RECORD = {
    "mean": keys.MEAN,
    "variance": keys.VARIANCE,
    "height": keys.HEIGHT,
    "width": keys.WIDTH,
    "num_pixels": keys.NUM_PIXELS,
    "num_background": keys.NUM_BACKGROUND,
    "label": keys.LABEL,
    "class": keys.CLASS,
    "area": keys.AREA,
    "is_crowd": keys.IS_CROWD,
}
"""Every other input, with the record feature that it equals."""

INPUTS = {PIXEL: keys.MEAN, **FROM_RECORD}

DTYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32}


def feature_spec(channels: int, features: Mapping[str, Feature] = INPUTS) -> dict[str, Any]:
    """Returns how to parse features. Those with a value for each instance are sparse."""

    def spec_of(feature: Feature) -> Any:
        if feature.length == "instances":
            return tf.io.VarLenFeature(DTYPES[feature.kind])
        length = channels if feature.length == "channels" else feature.length
        return tf.io.FixedLenFeature([] if feature.length == 1 else [length], DTYPES[feature.kind])

    return {name: spec_of(feature) for name, feature in features.items()}


def index_in(names: tf.Tensor, table: Sequence[str]) -> tf.Tensor:
    """Returns each name's index in a table, or -1.

    A lookup table would be a resource, and `tf.data` cannot checkpoint an iterator that has one.
    """
    everything = tf.concat([tf.constant(list(table), tf.string), names], axis=0)
    indices = tf.unique(everything, out_idx=tf.int64).idx[len(table) :]
    return tf.ensure_shape(tf.where(indices < len(table), indices, -1), names.shape)


COLUMNS = (
    *("mean", "variance", "height", "width", "num_pixels", "num_no_data", "num_background"),
    *("label", "classes", "areas", "crowds"),
)
"""The columns of a receipt that `columns_of` needs."""


def columns_of(table: pa.Table) -> dict[str, pa.Array]:
    """Returns each input for some rows of receipts, with a list of values for each record."""
    columns = {name: table[name].combine_chunks() for name in COLUMNS}
    columns["label"] = columns["label"].fill_null("").cast(pa.binary())
    columns["num_pixels"] = pc.subtract(columns["num_pixels"], columns.pop("num_no_data"))
    singles = np.arange(len(table) + 1, dtype=np.int32)
    for name in ("height", "width", "num_pixels", "num_background", "label"):
        columns[name] = pa.ListArray.from_arrays(singles, columns[name])

    areas, crowds = columns.pop("areas"), columns.pop("crowds")
    starts = np.cumsum([0, *areas.value_lengths().to_pylist()], dtype=np.int32)
    is_crowd = np.zeros(starts[-1], np.int64)
    firsts = np.repeat(starts[:-1], crowds.value_lengths().to_numpy())
    is_crowd[firsts + crowds.flatten().to_numpy()] = 1
    return {
        PIXEL: columns["mean"],
        "class": columns.pop("classes").cast(pa.list_(pa.binary())),
        "area": pa.ListArray.from_arrays(starts, areas.flatten().to_numpy().astype(np.float32)),
        "is_crowd": pa.ListArray.from_arrays(starts, is_crowd),
        **columns,
    }
