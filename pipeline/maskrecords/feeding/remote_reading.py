"""Reads records from object storage inside `tf.data`, through a Python function."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from maskrecords.errors import DamagedFileError
from maskrecords.records import remote_records
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Shard
from maskrecords.storage import cache


class RemoteReader:
    """Reads records of these shards. It has no state that an iterator's checkpoint would need."""

    def __init__(self, dataset: StoredDataset, shards: Sequence[Shard]) -> None:
        self._root, self._version = dataset.root, dataset.manifest.version
        self._shards = list(shards)
        # A wrong setting should fail here, and not within TensorFlow's text.
        cache.limit()

    def read(self, shard_numbers: tf.Tensor, offsets: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Returns the serialized Examples at `[N]` places. Lengths include the framing."""
        records, problem = tf.numpy_function(
            self._read, [shard_numbers, offsets, lengths], [tf.string, tf.string]
        )
        # A failure then reaches the caller in the same form as that of a local shard.
        with tf.control_dependencies([tf.debugging.Assert(tf.equal(problem, ""), [problem])]):
            return tf.ensure_shape(tf.identity(records), offsets.shape)

    def _read(
        self, shard_numbers: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, str]:
        shards = [self._shards[number] for number in shard_numbers]
        places = list(zip(shards, offsets.tolist(), lengths.tolist(), strict=True))
        try:
            return np.array(remote_records.read(self._root, places), object), ""
        except DamagedFileError as error:
            doubt = f" (unless version {self._version} has been pruned meanwhile)"
            problem = str(DamagedFileError(error.path, error.problem + doubt))
        except OSError as error:
            problem = str(error)
        return np.array([b""] * len(places), object), problem
