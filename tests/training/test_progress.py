import logging

from maskrecords.training.planning import plan_training
from maskrecords.training.progress import ProgressLines


def lines_of(plan, done, times, caplog):
    """Each step ends at the next of the times, and its loss is its number."""
    lines = ProgressLines(plan, done, clock=iter(times).__next__)
    with caplog.at_level(logging.INFO, "maskrecords"):
        for step in range(done + 1, done + 1 + len(times)):
            lines.add(step)
    return caplog.messages


def test_the_time_left_ignores_the_first_step_and_those_before_a_resume(built, tmp_path, caplog):
    plan = plan_training(built.out, tmp_path, split="all", batch_size=2, steps=1000)

    assert lines_of(plan, 100, range(500, 535, 5), caplog) == [
        "Step 104 of 1,000, in epoch 11: loss 102.5000, about 1 h 15 min left",
        "Step 107 of 1,000, in epoch 11: loss 106.0000, about 1 h 14 min left",
    ]


def test_a_days_run_leaves_some_hundreds_of_lines(built, tmp_path, caplog):
    plan = plan_training(built.out, tmp_path, steps=86_400)

    assert 200 < len(lines_of(plan, 0, range(86_400), caplog)) < 400
