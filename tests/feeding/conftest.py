import dataclasses
from pathlib import Path

import numpy as np
import pytest

from tests.support.dense import LABELS, build_dense, random_dense

KINDS = ("object", "object", "object", "crowd", "region")


@dataclasses.dataclass
class Stored:
    out: Path
    samples: dict


@pytest.fixture(scope="package")
def mixed(tmp_path_factory):
    """Odd and one-pixel shapes, overlaps, crowds, regions, ignored pixels and empty samples."""
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 9), (13, 1), *[(23, 31), (16, 16), (37, 18)] * 6]
    shapes += [tuple(rng.integers(2, 45, 2).tolist()) for _ in range(10)]
    samples = {
        f"s{n:02}": random_dense(rng, shape, (n + 1) % 7, KINDS, (*LABELS, None)[n % 3])
        for n, shape in enumerate(shapes)
    }
    return Stored(build_dense(tmp_path_factory.mktemp("mixed"), samples), samples)


@pytest.fixture(scope="package")
def clips(tmp_path_factory):
    """Raw frames of one shape, with plain objects, from three clips of 12, 7 and 2 frames."""
    rng = np.random.default_rng(1)
    samples = {
        f"{clip}_frame{n}": random_dense(rng, (20, 20), n % 4, label=LABELS[n % 2])
        for clip, frames in (("a", 12), ("b", 7), ("c", 2))
        for n in range(frames)
    }
    folder = tmp_path_factory.mktemp("clips")
    return Stored(build_dense(folder, samples, image_format="raw", group_by="^[abc]"), samples)
