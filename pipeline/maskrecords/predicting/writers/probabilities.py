"""`<stem>.probabilities.tif`: a float32 channel for each class, which ImageJ shows by name."""

import io

import numpy as np
import tifffile

from maskrecords.predicting.writers.writer import Predicted, Writer
from maskrecords.serving.tasks import Task
from maskrecords.sources.listing import PROBABILITIES


class Probabilities(Writer):
    leaves_out_doubts = False

    @staticmethod
    def holds(task: Task) -> bool:
        return task.mask_output is not None

    def add(self, one: Predicted) -> list[str]:
        file = io.BytesIO()
        planes = np.moveaxis(one.answer["chances"], 2, 0)
        metadata = {"axes": "CYX", "Labels": list(self.run.model.classes)}
        tifffile.imwrite(file, planes, imagej=True, metadata=metadata, compression="zlib")
        return self.run.folder.offer(one.stem + PROBABILITIES, file.getvalue())
