"""Runs tf.Transform over the summary rows. This is always local, whatever wrote the shards."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from tensorflow_transform.tf_metadata import schema_utils
from tfx_bsl.public import tfxio

from maskrecords.building.transform_graph import AnalyzedRows
from maskrecords.internals.beam import new_pipeline, remembering_signatures
from maskrecords.ops import summary_rows
from maskrecords.ops.preprocessing import make_preprocessing_fn
from maskrecords.options import load_callable
from maskrecords.records.slices import in_slices

_BATCH_ROWS = 2_000
_CONSTANTS = {
    "mean": "channel_mean",
    "deviation": "channel_deviation",
    "class_frequencies": "class_frequencies",
    "class_weights": "class_weights",
    "label_frequencies": "label_frequencies",
    "label_weights": "label_weights",
}


def analyze(
    analyzed: AnalyzedRows, classes: Sequence[str], labels: Sequence[str], users_fn: Any
) -> tuple[dict[str, bytes], dict[str, list[float]]]:
    """Returns the files of the tf.Transform output by relative path, and the graph's constants.

    `users_fn` is a user's `preprocessing_fn`, a reference to one, or None.
    """
    users = load_callable(users_fn, "preprocessing_fn") if users_fn else None
    tables = (table for _, table in analyzed.tables("sample", "key", *summary_rows.COLUMNS))
    channels = len(analyzed.shards[0].read(["mean"])["mean"][0])
    features = summary_rows.feature_spec(channels)
    schema = schema_utils.schema_from_feature_spec(features)
    tensors = tfxio.TFExampleBeamRecord("inmem", schema=schema).TensorAdapterConfig()
    batches = _batches(
        tables, sum(shard.records for shard in analyzed.shards), tensors.arrow_schema
    )
    with tempfile.TemporaryDirectory() as scratch:
        output, saved = Path(scratch, "output"), _save(batches, scratch)
        with (
            remembering_signatures(),
            new_pipeline(FnApiRunner(), PipelineOptions([])) as pipeline,
            tft_beam.Context(temp_dir=scratch),
        ):
            paths = beam.Create(saved, reshuffle=False)
            rows = pipeline | paths | beam.Map(_load)
            analyze_rows = tft_beam.AnalyzeDataset(make_preprocessing_fn(classes, labels, users))
            _ = (rows, tensors) | analyze_rows | tft_beam.WriteTransformFn(str(output))
        files = {
            path.relative_to(output).as_posix(): path.read_bytes()
            for path in sorted(output.rglob("*"))
            if path.is_file() and ".tft_metadata" not in path.parts
        }
        first_row = tfxio.TensorAdapter(tensors).ToBatchTensors(_load(saved[0]).slice(0, 1))
        return files, _constants(output, first_row)


def _batches(tables: Iterable[pa.Table], rows: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Sums of floats depend on their order, so that follows from the keys and not the shards."""
    for table in in_slices(tables, rows):
        ordered = table.sort_by("key")
        for start in range(0, len(ordered), _BATCH_ROWS):
            columns = summary_rows.columns_of(ordered.slice(start, _BATCH_ROWS))
            yield pa.record_batch(
                [columns[field.name].cast(field.type) for field in schema], schema
            )


def _save(batches: Iterable[pa.RecordBatch], folder: str) -> list[str]:
    """Saves the rows to files. Passing them to `Create` would take seconds to compress them."""
    paths = []
    for number, batch in enumerate(batches):
        paths.append(f"{folder}/{number}.rows")
        Path(paths[-1]).write_bytes(pickle.dumps(batch))
    return paths


def _load(path: str) -> pa.RecordBatch:
    return pickle.loads(Path(path).read_bytes())


def _constants(folder: Path, row: Mapping[str, Any]) -> dict[str, list[float]]:
    """Reads the statistics from the saved graph, so that the manifest agrees with it exactly."""
    graph = tf.saved_model.load(str(folder / "transform_fn"))
    outputs = graph.transform_fn(row)
    return {
        name: outputs[output][0].numpy().tolist() if output in outputs else []
        for name, output in _CONSTANTS.items()
    }
