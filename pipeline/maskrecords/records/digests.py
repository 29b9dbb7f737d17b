"""Hashes the rows of receipts, so that many can be compared without an object for each."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records.arrow import as_numpy

DIGEST = np.dtype("S16")
IMAGE_COLUMNS = ("checksum", "height", "width", "mean", "variance")

_BLANK_VARIANCE = 0.25


def digests(table: pa.Table) -> np.ndarray:
    """Returns a 128-bit hash of each row of a table of numbers, texts and lists of those."""
    texts = [
        pc.binary_join(column.cast(pa.list_(pa.string())), ",")
        if pa.types.is_list(column.type)
        else column.cast(pa.string())
        for column in table.columns
    ]
    lines = pc.binary_join_element_wise(*texts, ";", null_handling="replace").cast(pa.binary())
    size = DIGEST.itemsize
    hashes = [hashlib.blake2b(line, digest_size=size).digest() for line in lines.to_numpy()]
    return np.array(hashes, DIGEST)


def image_digests(table: pa.Table, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns a hash of each record's pixels, and whether its image is blank."""
    # Fractional values may span far less than one level of whole ones.
    most = 0 if dtype.startswith("float") else _BLANK_VARIANCE
    variances = as_numpy(pc.list_flatten(table["variance"])).reshape(len(table), -1)
    return digests(table.select(IMAGE_COLUMNS)), variances.max(axis=1) <= most
