"""Graph loops whose length is known only at run time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tensorflow as tf

State = TypeVar("State")


def fold(
    count: tf.Tensor,
    step: Callable[[State, tf.Tensor], State],
    state: State,
    *,
    at_once: int = 1,
) -> State:
    """Passes a state through `step(state, index)` for each index below `count`.

    Up to `at_once` steps overlap, as far as they do not wait for the state.
    """
    return tf.while_loop(
        lambda index, _: index < count,
        lambda index, state: (index + 1, step(state, index)),
        (tf.constant(0), state),
        parallel_iterations=at_once,
    )[1]


def collect(
    count: tf.Tensor, function: Callable[[tf.Tensor], Sequence[tf.Tensor]], *, at_once: int = 1
) -> list[tf.Tensor]:
    """Calls a function on each index below `count`, and joins each of its results along axis 0."""
    traced = tf.function(lambda index: list(function(index)), autograph=False)
    call = traced.get_concrete_function(tf.TensorSpec([], tf.int32))
    empty = [
        tf.TensorArray(part.dtype, count, infer_shape=False, element_shape=[None, *part.shape[1:]])
        for part in call.structured_outputs
    ]

    def add(arrays: list[tf.TensorArray], index: tf.Tensor) -> list[tf.TensorArray]:
        return [array.write(index, part) for array, part in zip(arrays, call(index), strict=True)]

    return [array.concat() for array in fold(count, add, empty, at_once=at_once)]


def parts(length: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
    """Returns how many parts of `size` cover a length."""
    return -(-length // size)


def of_any_length(values: tf.Tensor) -> tf.Tensor:
    """Hides the length of axis 0, which a loop would otherwise hold its state to."""
    return tf.raw_ops.PlaceholderWithDefault(input=values, shape=[None, *values.shape[1:]])
