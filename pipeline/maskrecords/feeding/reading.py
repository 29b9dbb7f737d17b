"""Reads records by their offset in a shard, with TensorFlow, which checks their checksums."""

from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from maskrecords.ops.summary_rows import feature_spec
from maskrecords.records.dataset import DamagedFileError, Row, StoredDataset
from maskrecords.records.keys import Feature

_RECORD = tf.TensorSpec([], tf.string)


class RecordReader:
    """Reads any of a list of records. Making one checks that their shards are there and whole."""

    def __init__(self, dataset: StoredDataset, rows: Sequence[Row]) -> None:
        shards = {row.shard.name: row.shard for row in rows}
        numbers = {name: number for number, name in enumerate(shards)}
        paths = [dataset.local_path(shard) for shard in shards.values()]
        problem = "expected a record that matches its checksum, found a damaged one or none"
        self._paths = tf.constant(paths)
        problem += f" (unless version {dataset.manifest.version} has been pruned meanwhile)"
        self._errors = tf.constant([str(DamagedFileError(path, problem)) for path in paths])
        self._shards = tf.constant([numbers[row.shard.name] for row in rows])
        self._offsets = tf.constant([row.offset for row in rows], tf.int64)

    def read(self, indices: tf.Tensor) -> tf.Tensor:
        """Returns the serialized Examples at `[N]` indices of the list."""
        shards, offsets = tf.gather(self._shards, indices), tf.gather(self._offsets, indices)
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
