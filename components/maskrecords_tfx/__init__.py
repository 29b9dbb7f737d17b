"""maskrecords as a TFX pipeline: build, validate, train, and push a model that is good enough.

The names in `__all__` are the public interface. Each loads on first use, and all but the options
need the `tfx` extra. See docs/tfx.md.
"""

from typing import Any

from maskrecords.integration import lazy_exports
from maskrecords_tfx.availability import needing_tfx

__all__, _load, __dir__ = lazy_exports(
    __name__,
    {
        "config": ["BlessingOptions", "PipelineConfig"],
        "pipeline": ["create_pipeline"],
        "local": ["RunResult", "run_pipeline"],
        "example_gen": ["ExampleGen"],
        "schema": ["PinnedSchema"],
        "gate": ["AnomalyGate"],
        "evaluator": ["Evaluator"],
    },
)


def __getattr__(name: str) -> Any:
    with needing_tfx():
        return _load(name)
