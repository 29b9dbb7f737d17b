"""Plans an epoch as `input_fn` does, without the seconds that tracing its graph takes."""

import inspect

import maskrecords
from maskrecords.planning.epochs import plan_epoch
from maskrecords.planning.options import InputOptions


def plan_of(out, **arguments):
    parameters = inspect.signature(maskrecords.input_fn).parameters
    defaults = {name: parameters[name].default for name in InputOptions.model_fields}
    return plan_epoch(maskrecords.open_dataset(out), InputOptions(**defaults | arguments))
