"""Where a batch's class ids, label ids and weights come from: the graph, or a choice of classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.summary_rows import PIXEL, index_in
from maskrecords.planning.epochs import EpochPlan
from maskrecords.planning.request import Vocabulary
from maskrecords.records.dataset import StoredDataset


class Lookup:
    """Runs the tf.Transform graph on summary rows. Chosen classes and labels get their own ids.

    Attributes:
        drops_classes: An instance whose class id is 0 is background.
    """

    def __init__(self, dataset: StoredDataset, plan: EpochPlan) -> None:
        self._manifest, self._view, self._plan = dataset.manifest, dataset.view, plan
        self.drops_classes = self._view.classes is not None
        self.graph = graph = TransformGraph(plan.options.transform or dataset.transform_folder())
        if graph.channels != (channels := dataset.manifest.channels):
            raise UsageError(
                f"{graph.folder}: expected a graph for the {channels} channels of {dataset.root}, "
                f"found one for {graph.channels}. Build with --channels {graph.channels}."
            )

    def vocabulary(self) -> Vocabulary:
        graph, totals = self.graph, self._plan.totals
        outputs = tuple(name for name in graph.output_names if name != PIXEL)
        vocabulary = Vocabulary.of(self._manifest)._replace(outputs=outputs)
        if not self._plan.options.transform:
            return vocabulary
        if self._view.classes is None:
            names = self._manifest.class_names[1:]
            ids = dict(zip(names, graph.class_ids(names).numpy().tolist(), strict=True))
            count = len(graph.constant("class_weights")) - 1
            vocabulary = vocabulary._replace(class_ids=ids, num_classes=count)
        if self._view.labels is None:
            known = {label for label in totals.labels if label and graph.label_id(label) >= 0}
            has_labels = "label_weights" in outputs
            vocabulary = vocabulary._replace(labels=frozenset(known) if has_labels else None)
        return vocabulary

    def __call__(self, rows: Mapping[str, Any]) -> dict[str, Any]:
        outputs, manifest = self.graph(rows), self._manifest
        if (classes := self._view.classes) is not None:
            ids = _ids(rows["class"].values, classes, manifest.class_names[1:]) + 1
            outputs |= {"class_id": rows["class"].with_values(ids), **self._balance("class", rows)}
        if (labels := self._view.labels) is not None:
            ids = _ids(rows["label"], labels, manifest.label_names)
            outputs |= {"label_id": ids, **self._balance("label", rows)}
        return outputs

    def _balance(self, kind: str, rows: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        statistics, repeats = self._manifest.statistics, [tf.size(rows["label"]), 1]
        return {
            name: tf.tile(tf.constant([getattr(statistics, name)], tf.float32), repeats)
            for name in (f"{kind}_frequencies", f"{kind}_weights")
        }


def _ids(names: tf.Tensor, renames: Mapping[str, str], table: Sequence[str]) -> tf.Tensor:
    """Returns the place in `table` of each name's new one, or -1 if it is dropped."""
    places = tf.constant([-1, *map(table.index, renames.values())], tf.int64)
    return tf.gather(places, index_in(names, list(renames)) + 1)
