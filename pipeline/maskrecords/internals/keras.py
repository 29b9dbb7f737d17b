"""The private part of Keras: the object that counts out an epoch's batches."""

import inspect

_MOST_CALLS_BETWEEN = 4


def is_asked_for_an_epochs_length() -> bool:
    """Whether Keras is the caller, and will read the dataset to its end for lack of a length."""
    frame = inspect.currentframe()
    for _ in range(1 + _MOST_CALLS_BETWEEN):
        if frame is None:
            break
        if frame.f_code.co_qualname == "EpochIterator.__init__":
            return not frame.f_locals.get("steps_per_epoch", 1)
        frame = frame.f_back
    return False
