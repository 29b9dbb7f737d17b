"""How well and how soon `maskrecords train --size 128` learns DSB, with its defaults.

python -m benchmarks.training DSB
"""

import json

import maskrecords
from benchmarks import harness
from maskrecords.serving.tasks import TASKS


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--task", action="append", choices=["segment", "instances", "detect"])
    arguments, results = parser.parse_args(), harness.Results()
    with harness.scratch() as work:
        src = harness.dsb_folder(arguments.dsb, work)
        # Scores are taken at the stored size, so a set at its original sizes is the harder one.
        sets = {"at the original sizes": [], "at 128x128": ["--size", 128]}
        for name, flags in sets.items():
            harness.run(*harness.MASKRECORDS, "build", src, work / name, *flags)
        for task in arguments.task or ["segment", "instances"]:
            model, first, second = work / task, *sets
            flags = ["--size", 128, "--task", task, "--json"]
            run = harness.run(*harness.MASKRECORDS, "train", work / first, model, *flags)
            found, is_held = json.loads(run.output), task == "segment"
            basis = f"{found['epochs']} epochs, {run.peak_process_mb:,.0f} MB"
            minutes = run.seconds / 60
            results.add(f"{task}: minutes", minutes, at_most=10 if is_held else None, basis=basis)
            scored = {
                first: found["metrics"],
                second: maskrecords.evaluate(model, work / second).metrics,
            }
            for where, metrics in scored.items():
                for metric in TASKS[task].headline:
                    value, least = metrics[metric], 0.75 if metric == "iou" else None
                    results.add(f"{task}: {metric} on eval, {where}", value, at_least=least)
    results.finish()


if __name__ == "__main__":
    main()
