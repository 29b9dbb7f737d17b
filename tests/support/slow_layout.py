"""A user's layout that takes its time and notes each sample that it draws, and in which process."""

import dataclasses
import os
import time
from pathlib import Path

from maskrecords.layouts import Entry, Layout

REFERENCE = f"{Path(__file__)}:SlowLayout"
SLOWER = f"{Path(__file__)}:SlowerLayout"


@dataclasses.dataclass(frozen=True)
class Pause:
    log: str
    seconds: float

    def draw(self, frame, labels):
        with open(self.log, "a") as log:
            log.write(f"{os.getpid()} {frame.path}\n")
        time.sleep(self.seconds)


class SlowLayout(Layout):
    seconds = 0.02

    def scan(self):
        pause = Pause(f"{self.source.root}.log", self.seconds)
        for file in self.source.files:
            if file.path.endswith("image.png"):
                yield Entry(file.path.split("/")[0], (file,), (pause,))


class SlowerLayout(SlowLayout):
    seconds = 0.5


def drawn(src):
    """Returns (process id, image) for each time that a sample was drawn."""
    log = Path(f"{src}.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(int(pid), path) for pid, path in map(str.split, lines)]
