"""Reads records by their offset in a shard, with TensorFlow, which checks their checksums."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from maskrecords import storage
from maskrecords.feeding.remote_reading import RemoteReader
from maskrecords.ops.summary_rows import feature_spec
from maskrecords.records.dataset import DamagedFileError, StoredDataset
from maskrecords.records.keys import Feature
from maskrecords.records.manifest import Shard

_RECORD = tf.TensorSpec([], tf.string)


class RecordReader:
    """Reads any of a list of records. Making one checks that local shards are there and whole.

    Args:
        dataset: The data set that the shards belong to.
        shards: The shards that hold the records.
        shard_numbers: For each record, the place of its shard in `shards`.
        offsets: For each record, the byte of its shard at which it starts.
        lengths: For each record, its bytes, framing included.

    The arrays may have any integer type, and become constants of that type.
    """

    def __init__(
        self,
        dataset: StoredDataset,
        shards: Sequence[Shard],
        shard_numbers: np.ndarray,
        offsets: np.ndarray,
        lengths: np.ndarray,
    ) -> None:
        self._shards = tf.constant(shard_numbers)
        self._offsets = tf.constant(offsets)
        self._remote = RemoteReader(dataset, shards) if storage.is_remote(dataset.root) else None
        if self._remote:
            self._lengths = tf.constant(lengths)
            return
        paths = [dataset.local_path(shard) for shard in shards]
        problem = "expected a record that matches its checksum, found a damaged one or none"
        self._paths = tf.constant(paths)
        problem += f" (unless version {dataset.manifest.version} has been pruned meanwhile)"
        self._errors = tf.constant([str(DamagedFileError(path, problem)) for path in paths])

    def read(self, indices: tf.Tensor) -> tf.Tensor:
        """Returns the serialized Examples at `[N]` indices of the list."""
        shards = tf.cast(tf.gather(self._shards, indices), tf.int64)
        offsets = tf.cast(tf.gather(self._offsets, indices), tf.int64)
        if self._remote:
            return self._remote.read(shards, offsets, tf.gather(self._lengths, indices))
        paths = tf.gather(self._paths, shards)
        records = _read_intact(paths, offsets)

        def name_the_damaged() -> tf.Tensor:
            counts = tf.map_fn(
                lambda place: tf.size(_read_intact(place[0][None], place[1][None])),
                (paths, offsets),
                fn_output_signature=tf.int32,
            )
            failure = tf.debugging.Assert(False, [self._errors[shards[tf.argmin(counts)]]])
            with tf.control_dependencies([failure]):
                return tf.identity(records)

        # TensorFlow's own error would not say which file is at fault.
        checked = tf.cond(tf.size(records) == tf.size(indices), lambda: records, name_the_damaged)
        return tf.ensure_shape(checked, indices.shape)


def _read_intact(paths: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """Returns the records at these places, without those that cannot be read."""

    def record_at(path: tf.Tensor, offset: tf.Tensor) -> tf.data.Dataset:
        rest = tf.raw_ops.TFRecordDatasetV2(
            filenames=path, compression_type="", buffer_size=0, byte_offsets=offset
        )
        return tf.data.experimental.from_variant(rest, _RECORD).take(1)

    records = tf.data.Dataset.from_tensor_slices((paths, offsets)).flat_map(record_at)
    count = tf.size(offsets, tf.int64)
    # Counting the attempts ends them: a file that cannot be opened would be tried for ever.
    attempts = tf.data.Dataset.zip(tf.data.Dataset.range(count), records).ignore_errors()
    nothing = tf.data.Dataset.from_tensors((tf.zeros([0], tf.int64), tf.zeros([0], tf.string)))
    return attempts.batch(count).concatenate(nothing).take(1).get_single_element()[1]


def parse(records: tf.Tensor, features: Iterable[Feature], channels: int) -> dict[Feature, Any]:
    """Parses a batch of records. Features with a value for each instance are sparse."""

    wanted = {feature.name: feature for feature in features}
    parsed = tf.io.parse_example(records, feature_spec(channels, wanted))
    return {feature: parsed[name] for name, feature in wanted.items()}
