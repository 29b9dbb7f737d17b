"""Runs one step of a batch through XLA, where that pays."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def call(function: Callable[..., Any], *arguments: Any, use_xla: bool) -> Any:
    if not use_xla:
        return function(*arguments)
    compiled = tf.function(function, jit_compile=True, autograph=False)
    return compiled.get_concrete_function(*arguments)(*arguments)
