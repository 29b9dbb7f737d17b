"""Beam transforms and the steps around them, for pipelines of your own. See docs/building.md."""

from maskrecords.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "planning": ["Plan", "plan_build"],
        "publishing": ["publish"],
        "beam.transforms": [
            "DecodeSamples",
            "GroupMasks",
            "NormalizeShapes",
            "ScanFolders",
            "WriteRecords",
        ],
    },
)
