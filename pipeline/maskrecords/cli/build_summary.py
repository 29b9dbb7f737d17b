"""The lines that `build` and `update` print."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.building.continuing import as_flags
from maskrecords.building.result import BuildResult
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.options import flag, if_set
from maskrecords.records import paths
from maskrecords.text import listed

_SHOWN_LINES = 10
_SHOWN_NAMES = 12
_GROUNDS = {
    "option": "it was given",
    "last version": "the last version has it",
    "declared": "the source declares it",
    "evidence": "the files show it",
}


def summary(result: BuildResult, out: str) -> Iterator[str]:
    if result.version is None:
        yield f"Dry run: nothing was written to {out}."
    else:
        state = "Published" if result.changed else "Nothing changed since"
        yield f"{state} version {result.version} of {out}"
    splits = ", ".join(f"{name} {count:,}" for name, count in result.splits.items())
    folds = listed((f"{count:,}" for count in result.folds), _SHOWN_NAMES)
    rows = {
        "samples": f"{result.samples:,} ({splits})",
        "folds": f"{len(result.folds)} ({folds})" if result.folds else "",
        "instances": "" if result.instances is None else f"{result.instances:,}",
        "images": str(PixelFormat(result.channels, result.dtype, result.no_data)),
        "classes": listed(result.classes, _SHOWN_NAMES),
        "labels": listed(result.labels, _SHOWN_NAMES),
        "decoded": "" if result.version is None else f"{result.decoded:,}",
        "removed": f"{result.removed:,}" if result.removed else "",
        "rejected": f"{result.rejected:,}",
        "files": _files(result, out) if result.files else "",
        "changes": describe_changes(result.changes, bool(result.folds)) if result.changes else "",
    }
    if result.rejected and result.version is not None:
        rows["rejected"] = f"{result.rejected:,}, listed in {storage.join(out, paths.REJECTED)}"
    yield from (f"  {name:<10} {value}" for name, value in rows.items() if value)
    yield from (f"  {name}: {count:,}" for name, count in result.tallies.items())
    yield from _first("Rejected", [f"{r['path']}: {r['reason']}" for r in result.rejections])
    yield from _first("Warning", result.warnings)
    yield from (f"Note: {note}" for note in result.notes)
    if result.version is None:
        yield from map(_decision, result.decisions)
    yield from (f"The build would fail: {problem}" for problem in result.problems)


def _files(result: BuildResult, out: str) -> str:
    counts = dict(result.files)
    total = f"{counts.pop('listed'):,} listed"
    text = f"{total}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}"
    is_listed = counts["unused"] and result.version is not None
    return f"{text}, which {storage.join(out, paths.UNUSED)} names" if is_listed else text


def describe_changes(changes: Mapping[str, Any], has_folds: bool) -> str:
    def spelled(name: str, value: Any) -> str:
        return f"no {flag(name)}" if if_set(value) is None else as_flags({name: value})

    counts = (f"{changes[name]:,} {name}" for name in ("added", "removed", "changed"))
    place = "split or fold" if has_folds else "split"
    parts = [f"{', '.join(counts)}, {changes['moved']:,} moved to another {place}"]
    if changes["new_names"]:
        parts.append(f"new classes {listed(changes['new_names'], _SHOWN_NAMES)}")
    for name, (earlier, now) in changes["options"].items():
        parts.append(f"{spelled(name, now)} in place of {spelled(name, earlier)}")
    return "; ".join(parts)


def _decision(decision: Mapping[str, Any]) -> str:
    seen = f": {decision['seen']}" if decision["seen"] else ""
    choice = as_flags({decision["option"]: decision["value"]})
    return f"Decided {choice}, since {_GROUNDS[decision['ground']]}{seen}."


def _first(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{heading}: {line}" for line in lines[:_SHOWN_LINES])
    if len(lines) > _SHOWN_LINES:
        yield f"{heading}: {len(lines) - _SHOWN_LINES:,} more, which --json lists."
