"""Takes the batches of `input_fn` apart, and holds each sample to the dense computation."""

import numpy as np
import tensorflow as tf

from tests.support.dense import ANCHORS, targets_of

MASKS = ("union", "count", "semantic", "instance_map", "boundary", "weights", "stack", "sparse")
WITHOUT_BOXES = (*MASKS, "mini_masks", "classes", "is_crowd", "grid", "label", "key")
EVERYTHING = {
    "targets": (*WITHOUT_BOXES, "boxes"),
    "normalize": "none",
    "anchors": ANCHORS,
    "grid_size": (4, 5),
}


def samples_in(batches):
    """Yields a dict of NumPy arrays for each entry of each batch."""
    for batch in batches:
        # to_dense fails on indices that are out of order or repeated.
        columns = {
            name: tf.sparse.to_dense(value) if isinstance(value, tf.SparseTensor) else value
            for name, value in batch.items()
        }
        columns = {name: value.numpy() for name, value in columns.items()}
        for index in range(len(columns["image"])):
            yield {name: _solid(value[index]) for name, value in columns.items()}


def rows_of(samples):
    """Yields the samples of an `ArrayDataset` in the form of `samples_in`."""
    for sample in samples:
        yield {
            name: value.to_dense() if hasattr(value, "to_dense") else value
            for name, value in sample.items()
        }


def assert_same_rows(found, expected, levels=0):
    """Compares the samples of two readers. The second may have padded `sparse` for its batch."""
    for one, other in zip(found, expected, strict=True):
        assert one.keys() == other.keys()
        for name, value in one.items():
            wanted = np.asarray(other[name])
            if name == "sparse":
                assert wanted.sum() == value.sum()
                wanted = wanted[tuple(map(slice, value.shape))]
            if name == "key":
                assert value == wanted.tolist()
                continue
            assert (value.shape, value.dtype) == (wanted.shape, wanted.dtype), name
            tolerance = {"image": levels, "grid": 1e-6}.get(name, 0)
            np.testing.assert_allclose(
                value.astype(float), wanted, 0, tolerance, err_msg=f"{name} of {one.get('key')}"
            )


def _solid(value):
    if isinstance(value, bytes):
        return value.decode()
    return np.array([_solid(part) for part in value]) if value.dtype == object else value


def keys_in(batches):
    return [key.decode() for batch in batches for key in batch["key"].numpy()]


def assert_matches(found, expected, *, levels=0, length=6, **options):
    """Compares the image, within `levels`, and every target that is there."""
    assert found["image"].shape == expected.image.shape
    assert np.abs(found["image"].astype(int) - expected.image).max() <= levels, found["key"]
    targets = targets_of(expected, length, with_boxes="boxes" in found, **options)
    for name in found.keys() - {"image", "key"}:
        np.testing.assert_allclose(
            found[name],
            targets[name],
            rtol=0,
            atol={"grid": 2e-5, "boxes": 1e-7}.get(name, 0),
            err_msg=f"{name} of {found['key']}",
            strict=True,
        )
