"""The default format: a label image, a JSON file, or both, for each image."""

import logging

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.predicting import prediction_files
from maskrecords.predicting.writers.writer import Predicted, Run, Writer
from maskrecords.text import counted

_LOG = logging.getLogger(__name__)


class LabelImages(Writer):
    leaves_out_doubts = False

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        paths = [
            (one.origin, run.folder.path(run.stems[one.key] + suffix))
            for one in run.batch.inputs
            for suffix in prediction_files.suffixes(run.model)
        ]
        if own := next((path for origin, path in paths if origin == path), None):
            raise UsageError(
                f"{own}: expected a place for this image's prediction, found the image itself. "
                "Give another folder as --out."
            )
        replaced = [
            (path, earlier)
            for origin, path in paths
            if (earlier := prediction_files.predicted_image(path)) not in (None, origin)
        ]
        if replaced:
            path, earlier = replaced[0]
            _LOG.warning(
                f"Replacing {counted(len(replaced), 'prediction')} for other images of the same "
                f"stem, such as {path}, for {earlier}."
            )

    def add(self, one: Predicted) -> list[str]:
        run, paths = self.run, []
        has_palette = run.options.palette
        files = prediction_files.encode(one.origin, one.answer, run.model, has_palette=has_palette)
        for suffix, data in files.items():
            paths.append(run.folder.path(one.stem + suffix))
            prediction_files.predicted_image(paths[-1])
            storage.write_bytes(paths[-1], data, durable=False)
        return paths
