import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def demo(*arguments):
    command = [sys.executable, DEMO, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.mark.slow
def test_the_demo_draws_predictions_for_the_users_own_data(built, tmp_path):
    ended = demo(tmp_path, built.src, "--steps", "2")

    assert ended.returncode == 0, ended.stderr
    assert "eval iou" in ended.stdout
    assert "tensorflow" not in ended.stderr.lower()
    rows = np.array_split(np.asarray(Image.open(tmp_path / "predictions.png")), 3)
    assert all(row.std() > 10 for row in rows)


def test_the_demo_keeps_a_picture_that_it_did_not_draw(tmp_path):
    (tmp_path / "predictions.png").write_text("mine")

    ended = demo(tmp_path)

    assert (ended.returncode, "Move it away" in ended.stderr) == (1, True)
    assert (tmp_path / "predictions.png").read_text() == "mine"
