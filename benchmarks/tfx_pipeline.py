"""The whole TFX pipeline on DSB: its memory, its pushed model, and its records against build's.

Run it with TFX's interpreter: .venv-tfx/bin/python -m benchmarks.tfx_pipeline DSB
"""

import json
import sys
from pathlib import Path

import numpy as np

import maskrecords
from benchmarks import harness

MASKRECORDS_TFX = Path(sys.executable).with_name("maskrecords-tfx")
SIZE = ("--size", 128)

CONSTANTS = {
    "channel_mean": "mean",
    "channel_deviation": "deviation",
    "class_frequencies": "class_frequencies",
    "class_weights": "class_weights",
}


def differing_records(examples: Path, built: Path) -> int:
    """Reads the artifact as a stock component does: every file under each Split-*/."""
    import tensorflow as tf

    dataset = maskrecords.open_dataset(built)
    expected = {(row.shard.split, dataset.record(row)) for row in dataset.rows()}
    found = [
        (path.parent.name.removeprefix("Split-"), record)
        for path in examples.glob("Split-*/*")
        for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    ]
    return len(expected.symmetric_difference(found)) + len(found) - len(set(found))


def differing_statistics(transform_graph: str, built: Path) -> int:
    from maskrecords.ops.graph import TransformGraph

    graph, expected = TransformGraph(transform_graph), maskrecords.open_dataset(built).manifest
    return sum(
        tuple(graph.constant(name).numpy().tolist()) != getattr(expected.statistics, field)
        for name, field in CONSTANTS.items()
    )


def served_iou(model: str, dsb: Path, built: Path) -> tuple[float, int]:
    """Returns the foreground IoU on the eval split's own files, and how many sizes they have."""
    import tensorflow as tf
    from PIL import Image

    loaded = tf.saved_model.load(model)
    both = either = 0
    shapes = set()
    for row in maskrecords.open_dataset(built).rows("eval"):
        folder = dsb / row.summary.key
        [image] = folder.glob("images/*.png")
        answer = loaded.signatures["serving_default"](images=tf.constant([image.read_bytes()]))
        found = answer["class_map"].numpy()[0] > 0
        expected = np.zeros(row.summary.original, bool)
        for mask in folder.glob("masks/*.png"):
            expected |= np.asarray(Image.open(mask)) > 0
        np.testing.assert_equal(found.shape, expected.shape)
        both, either = both + (found & expected).sum(), either + (found | expected).sum()
        shapes.add(found.shape)
    return both / either, len(shapes)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    results = harness.Results()
    with harness.scratch() as work:
        dsb, built = harness.dsb_folder(arguments.dsb, work), work / "built"
        pipeline = (MASKRECORDS_TFX, "run", dsb, work / "root", *SIZE, "--json")
        first = harness.run(*pipeline, "--epochs", arguments.epochs)
        second = harness.run(*pipeline, "--epochs", arguments.epochs)
        harness.run(*harness.MASKRECORDS, "build", dsb, built, *SIZE)

        result, again = json.loads(first.output), json.loads(second.output)
        examples = Path(result["artifacts"]["example-gen"]["examples"])
        graph = result["artifacts"]["transform"]["transform_graph"]
        iou, sizes = served_iou(result["pushed"], dsb, built)
        results.add("First run, s", first.seconds, basis=f"{arguments.epochs} epochs")
        results.add("Largest process, MB", first.peak_process_mb, at_most=4000)
        results.add("Second run, s", second.seconds)
        results.add("Steps not cached in it", [*again["steps"].values()].count("ran"), at_most=0)
        results.add(
            "Records unlike build's",
            differing_records(examples, built),
            at_most=0,
            basis=f"{result['data']['samples']} records",
        )
        results.add("Statistics unlike build's", differing_statistics(graph, built), at_most=0)
        results.add("Evaluator's IoU", result["metrics"]["iou"], basis="at 128 x 128")
        results.add("Pushed model's IoU", iou, basis=f"eval files as they are, of {sizes} sizes")
    results.finish()


if __name__ == "__main__":
    main()
