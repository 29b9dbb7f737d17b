"""Any Python function from a batch of images to predictions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from maskrecords.evaluation.predictors.function_outputs import Outputs
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.ops.decoding import dtype_of
from maskrecords.ops.graph import TransformGraph
from maskrecords.ops.scaling import Scaler
from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry, Shape, ShapeOptions
from maskrecords.samples.sample import Sample
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving import answers
from maskrecords.serving.batches import BATCH_PIXELS, KnownBatches
from maskrecords.serving.description import Description
from maskrecords.serving.views import View, Views


class Function(Predictor):
    """Gives a function what `input_fn` would: the stored images, or views of them of one size.

    The function runs between two graphs, of which one cuts the views and one stitches the logits.
    """

    def __init__(self, function: Callable[..., Any], scope: Scope) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__), scope)
        dataset, options = scope.dataset, scope.options
        graph = TransformGraph(dataset.transform_folder())
        self._function, self._outputs = function, Outputs(self.name, scope)
        self._scaler = Scaler(options.normalize, dataset.manifest.pixels, graph)
        built, asked = (
            ShapeOptions.taken_from(o) for o in (dataset.manifest.options, dict(options))
        )
        self._steps = tuple(
            step for step in dict.fromkeys([built, asked]) if step.size and asked.size
        )
        self._is_built_to_size = bool(built.size)
        self._image = tf.TensorSpec(
            [None, None, dataset.manifest.channels], dtype_of(dataset.manifest.pixels)
        )
        self._cut = tf.function(self._cut_views, input_signature=[self._image], autograph=False)
        self._stitchers: dict[tuple[Callable[..., Any], Shape], Any] = {}
        self._answers = functools.lru_cache(maxsize=1)(self._answer_anew)

        images, _ = self._views(dataset.sample(dataset.labelled_rows(scope.split)[0]))
        own = self._outputs.task_of(function(images[:1]), images[:1].shape)
        self._set_task(own, scope.task_for_masks() if own == "instances" else None)
        self._own_task, self.has_numbers = own, own != "classify"
        scope.notes.add(
            f"{self.name} is given batches of {images.dtype} images, with "
            f"normalize={options.normalize!r}."
        )

    def _make_views(self, image: tf.Tensor) -> Views:
        return Views(
            image, self._steps, self._scaler, covers=True, is_built_to_size=self._is_built_to_size
        )

    def _cut_views(self, image: tf.Tensor) -> tuple[tf.Tensor, View]:
        views = self._make_views(image)
        indices = tf.range(views.count)
        return self._scaler.scale(views.pixels(indices)), views.view(indices)

    def _views(self, sample: Sample) -> tuple[np.ndarray, View | None]:
        """Returns a batch, and where each of its images lies unless it is the stored one."""
        height, width = sample.geometry.content
        if not self._steps:
            image = self._scaler.prepare(tf.constant(sample.image), tf.constant([height, width]))
            return self._scaler.scale(image[None]).numpy(), None
        images, places = self._cut(sample.image[:height, :width])
        return images.numpy(), View(*(part.numpy() for part in places))

    def _answer_anew(self, sample: Sample) -> tuple[list[Any], View | None]:
        """Returns the logits or the objects of each view."""
        images, places = self._views(sample)
        size, found = max(BATCH_PIXELS // images[0, ..., 0].size, 1), []
        for batch in np.split(images, range(size, len(images), size)):
            found += self._outputs.read(self._function(batch), batch.shape, self._own_task)
        return found, places

    def _predict(self, sample: Sample) -> Prediction:
        (found, places), shape = self._answers(sample), sample.geometry.content
        manifest = self.scope.dataset.manifest
        if self._own_task == "classify":
            chances = np.mean([tf.nn.softmax(logits) for logits in found], axis=0)
            answer = {"size": np.array(shape), "label": chances.argmax(), "probabilities": chances}
            return Prediction.of_answer(answer, manifest.label_names)
        if self._own_task != "segment":
            return _joined(found, places, shape)
        if places is None:
            class_map = found[0][: shape[0], : shape[1]].argmax(axis=2)
        else:
            class_map = self._stitch(answers.segment, sample, found)["class_map"].numpy()
        answer = {"size": np.array(shape), "class_map": class_map}
        return Prediction.of_answer(answer, manifest.class_names)

    def probabilities(self, sample: Sample) -> Mapping[str, np.ndarray] | None:
        if self._own_task != "segment":
            return None
        (found, places), (height, width) = self._answers(sample), sample.geometry.content
        if places is None:
            chances = tf.nn.softmax(found[0][:height, :width])
        else:
            chances = self._stitch(answers.probabilities, sample, found)["probabilities"]
        names = self.scope.dataset.manifest.class_names
        return dict(zip(names, np.moveaxis(chances.numpy(), 2, 0), strict=True))

    def _stitch(
        self, join: Callable[..., answers.Answer], sample: Sample, logits: list[np.ndarray]
    ) -> answers.Answer:
        if (key := (join, logits[0].shape)) not in self._stitchers:
            manifest = self.scope.dataset.manifest
            model = Description(
                task="segment",
                classes=tuple(manifest.class_names),
                channels=manifest.channels,
                depth=manifest.depth,
                geometry=self._steps,
                dataset=self.scope.dataset.root,
                dataset_version=manifest.version,
            )
            self._stitchers[key] = tf.function(
                lambda image, known: join(KnownBatches(self._make_views(image), known), model),
                input_signature=[self._image, tf.TensorSpec([None, *logits[0].shape])],
                autograph=False,
            )
        height, width = sample.geometry.content
        return self._stitchers[key](sample.image[:height, :width], np.stack(logits))


def _joined(found: list[Prediction], places: View | None, shape: Shape) -> Prediction:
    """Moves the views' objects to the image. Each comes from the view that owns its centre."""
    if places is None:
        return found[0].moved(Geometry(found[0].shape, found[0].shape, (0, 0), shape))
    instances, scores, boxes = [], [], []
    for seen, offset, first, last in zip(found, *places[1:], strict=True):
        corners = (seen.boxes.reshape(-1, 2, 2) + offset) / places.scale
        centres = corners.mean(axis=1)
        is_own = ((centres >= first) & (centres < last)).all(axis=1)
        kept = seen.subset(np.flatnonzero(is_own).tolist())
        height, width = np.maximum(np.rint(seen.shape / places.scale), 1).astype(int).tolist()
        top, left = np.rint(offset / places.scale).astype(int).tolist()
        scaling = Geometry(seen.shape, (height, width), (0, 0), (height, width))
        areas = runs.transform([one.runs for one in kept.instances], scaling)
        for one, area in zip(kept.instances, areas, strict=True):
            instances.append(one.moved(runs.placed(area, top, left, shape), shape))
        scores.append(kept.scores)
        boxes.append(corners[is_own].clip(0, shape).reshape(-1, 4))
    return Prediction(shape, tuple(instances), np.concatenate(scores), np.concatenate(boxes))
