"""The component that blesses a model for the stock Pusher.

TensorFlow Model Analysis reads labels directly from a record's features. Ours are runs that must
be drawn at each model's own geometry, so `maskrecords.evaluate` does the scoring.
"""

import dataclasses
import json
import logging
import posixpath
from typing import Any

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelEvaluation, String
from tfx.utils.path_utils import serving_model_dir

from maskrecords.integration import BlessingOptions, digest, is_same_model, judge, storage
from maskrecords_tfx import folders
from maskrecords_tfx.config import from_json
from maskrecords_tfx.internals import FingerprintDriver, component

_LOG = logging.getLogger("maskrecords.tfx")


class Driver(FingerprintDriver):
    """Runs the step again when the last pushed model changes, other than by this model's push.

    So an unchanged run is cached, and pushes no second copy. The model's earlier blessings are
    counted, so that it is judged again if it was pushed and then deleted or superseded. So are
    comparisons that failed, whose cause may have passed.
    """

    def fingerprint(self, arguments: dict[str, Any]) -> str:
        model, pushed = arguments["model"].uri, folders.pushed_models(arguments["root"])
        verdicts = [
            verdict.custom_properties
            for verdict in self.stored_artifacts(ModelBlessing)
            if verdict.custom_properties["current_model"].string_value == model
        ]
        blessings, failures = (
            sum(verdict[name].int_value for verdict in verdicts)
            for name in ("blessed", "comparison_failed")
        )
        if pushed and is_same_model(pushed[0], serving_model_dir(model)):
            pushed, blessings = pushed[1:], blessings - 1
        return digest([(pushed[:1], blessings, failures)])


@component(Driver)
def Evaluator(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    push_destination: OutputArtifact[String],
    root: Parameter[str],
    blessing_options: Parameter[str] = "{}",
) -> None:
    """Blesses a model that meets the thresholds and keeps up with the newest in `ROOT/serving`.

    It reads that model from the folder, since Kubeflow's backend rejects Resolver nodes.

    Args:
        examples: `ExampleGen`'s output of that name.
        model: Trainer's output.
        root: The pipeline's folder.
        blessing_options: The keywords of `BlessingOptions`, as a JSON object.

    Outputs:
        evaluation: Holds verdict.json, with both models' scores, overall and for each class, and
            report/index.html, which shows their errors.
        blessing: Pusher's `model_blessing`.
        push_destination: Pusher's `push_destination`, which is `ROOT/serving`.
    """
    options = BlessingOptions(**from_json(blessing_options))
    last_pushed = next(iter(folders.pushed_models(root)), None)
    page = storage.join(evaluation.uri, folders.PAGE)
    subject = posixpath.basename(storage.locate(root))
    verdict = judge(serving_model_dir(model.uri), last_pushed, examples.uri, options, page, subject)
    _LOG.debug(
        "Blessed: %s. %s The page is in %s.", verdict.blessed, " ".join(verdict.reasons), page
    )

    text = json.dumps(dataclasses.asdict(verdict), indent=1)
    storage.write_bytes(storage.join(evaluation.uri, folders.VERDICT), text.encode())
    for name, value in verdict.candidate.metrics.items():
        evaluation.set_float_custom_property(name, value)

    # The file's name and the properties are those of TFX's own Evaluator.
    name = "BLESSED" if verdict.blessed else "NOT_BLESSED"
    storage.write_bytes(storage.join(blessing.uri, name), "\n".join(verdict.reasons).encode())
    blessing.set_int_custom_property("blessed", int(verdict.blessed))
    blessing.set_int_custom_property("comparison_failed", int(verdict.comparison_failed))
    blessing.set_string_custom_property("current_model", model.uri)

    serving = folders.within(root, folders.SERVING)
    push_destination.value = json.dumps({"filesystem": {"base_directory": serving}}, indent=2)
