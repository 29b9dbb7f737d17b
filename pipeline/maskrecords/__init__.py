"""Turns folders of images and masks into sparse TFRecords and a `tf.data` input function.

The names in `__all__` are the public interface. Each loads on first use, so importing this
package loads neither TensorFlow nor Beam.
"""

from maskrecords.lazy import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "errors": ["DataError", "MaskRecordsError", "SampleError", "UsageError"],
        "samples.sample": ["Instance", "Sample"],
        "records.dataset": ["StoredDataset", "open_dataset", "read_samples"],
        "feeding.inputs": ["input_fn"],
        "planning.augment": ["Augment"],
        "arrays.dataset": ["ArrayDataset"],
        "feeding.preview": ["head"],
        "planning.anchors": ["fit_anchors"],
        "building.driver": ["build"],
        "merging.driver": ["MergeResult", "merge", "update"],
        "building.result": ["BuildResult"],
        "training.driver": ["TrainResult", "train"],
        "scoring.results": ["Evaluation"],
        "evaluation.evaluating": ["evaluate"],
        "evaluation.suspects": ["find_suspects"],
        "predicting.driver": ["PredictResult", "predict"],
        "versions.pruning": ["prune"],
        "versions.verifying": ["verify"],
        "checks.driver": ["check"],
        "reporting.page": ["report"],
        "reporting.showing": ["show"],
        "exporting.driver": ["export"],
    },
    submodules=["building", "layouts", "ops"],
)
