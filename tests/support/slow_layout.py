"""A user's layout that takes its time and notes each sample that it draws, and in which process."""

import dataclasses
import os
import time
from pathlib import Path

from maskrecords.layouts import Entry, Layout

REFERENCE = f"{Path(__file__)}:SlowLayout"


@dataclasses.dataclass(frozen=True)
class Pause:
    log: str

    def draw(self, frame, labels):
        with open(self.log, "a") as log:
            log.write(f"{os.getpid()} {frame.path}\n")
        time.sleep(0.02)


class SlowLayout(Layout):
    def scan(self):
        for file in self.source.files:
            if file.path.endswith("image.png"):
                yield Entry(file.path.split("/")[0], (file,), (Pause(f"{self.source.root}.log"),))


def drawn(src):
    """Returns (process id, image) for each time that a sample was drawn."""
    log = Path(f"{src}.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(int(pid), path) for pid, path in map(str.split, lines)]
