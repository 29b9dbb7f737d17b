"""Kaggle's table of run lengths: `predictions.csv`, with a row for each mask."""

import numpy as np

from maskrecords.exporting.masks import flat_edges
from maskrecords.predicting.file_names import COPIES
from maskrecords.predicting.writers.writer import ImageCopy, Predicted, Run, Writer
from maskrecords.samples.sample import Instance
from maskrecords.serving.tasks import Task
from maskrecords.text import counted, csv_bytes, listed

_TABLE = "predictions.csv"


class RunLengths(Writer):
    @staticmethod
    def holds(task: Task) -> bool:
        return task.mask_output is not None

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._columns = 3 if len(run.model.classes) > 2 else 2
        self._quoted: dict[str, None] = {}
        self._file = run.stack.enter_context(run.folder.open(_TABLE))
        self._write([("ImageId", "EncodedPixels", "Class")])

    def add(self, one: Predicted) -> list[str]:
        paths, name = [self.run.folder.path(_TABLE)], one.key
        if self.run.options.copies_images:
            paths += ImageCopy(one, COPIES).write()
            name = one.stem
        rows = [(name, self._encode(mask), mask.label) for mask in one.confident.instances]
        self._write(rows or [(name, "", "")])
        return paths

    def _encode(self, mask: Instance) -> str:
        by_column = self.run.options.rle_order != "rows"
        starts, stops = flat_edges(mask.runs, mask.shape, by_column=by_column).reshape(-1, 2).T
        return " ".join(map(str, np.column_stack([starts + 1, stops - starts]).ravel().tolist()))

    def _write(self, rows: list[tuple[str, str, str]]) -> None:
        self._file.write(csv_bytes(row[: self._columns] for row in rows))
        for text in {text for row in rows for text in row[: self._columns : 2]}:
            if csv_bytes([[text[:1]]]).startswith(b"'") and not text.startswith("'"):
                self._quoted[text] = None

    def finish(self) -> None:
        if self._quoted:
            self.run.notes.append(
                f"{_TABLE} has a ' before {counted(len(self._quoted), 'name')} that a spreadsheet "
                f"would run as a formula: {listed(self._quoted, 3)}. Remove it before you submit "
                "or build the table."
            )
