"""A model that `train` exported."""

from collections.abc import Mapping

import numpy as np

from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.evaluation.recalling import learned_keys
from maskrecords.samples.sample import Sample
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.exported import ExportedModel
from maskrecords.training.model_scoring import predict_sample, stored_pixels


class Model(Predictor):
    def __init__(self, folder: str, scope: Scope) -> None:
        super().__init__(folder, scope)
        self._model = ExportedModel(folder)
        self._set_task(self._model.description.task)

    def _predict(self, sample: Sample) -> Prediction:
        return predict_sample(self._model, self.scope.dataset, sample)

    def probabilities(self, sample: Sample) -> Mapping[str, np.ndarray] | None:
        found = self._model.probabilities(stored_pixels(self._model, self.scope.dataset, sample))
        if found is None:
            return None
        return dict(zip(self._model.description.classes, np.moveaxis(found, 2, 0), strict=True))

    def learned(self) -> set[str] | None:
        scope = self.scope
        return learned_keys(
            self.name, self._model.description, scope.dataset, scope.split, scope.notes
        )
