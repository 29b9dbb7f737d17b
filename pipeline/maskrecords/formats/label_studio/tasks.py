"""Reads Label Studio's JSON, JSON-MIN and CSV exports into one form."""

import json
import urllib.parse
from collections.abc import Iterator
from typing import Any, NamedTuple

from maskrecords.samples.metadata import cleaned
from maskrecords.sources import names, table_cells, texts
from maskrecords.sources.drawings.drawing import filled_fields
from maskrecords.sources.listing import is_picture
from maskrecords.sources.metadata.cells import typed
from maskrecords.sources.metadata.fields import joined, other_fields
from maskrecords.text import listed

_BOOKKEEPING = names.vocabulary(
    "id annotation_id annotator created_at updated_at lead_time agreement was_cancelled"
)
_TASK_FIELDS = _BOOKKEEPING | names.vocabulary(
    "data annotations completions file_upload inner_id total_annotations cancelled_annotations "
    "total_predictions project updated_by allow_skip state"
)
_CHOICE_FIELDS = ("choice", "choices", *table_cells.LABEL)


class Submission(NamedTuple):
    """What one person submitted for a task. Each of its `results` is a region or a choice."""

    id: str
    annotator: tuple[str, ...]
    time: str
    is_ground_truth: bool
    results: list[dict[str, Any]]


class Task(NamedTuple):
    id: str
    image: str
    submissions: list[Submission]
    unread: set[str]
    metadata: dict[str, Any]


def read_tasks(path: str, data: bytes) -> list[Task]:
    if is_table := names.extension_of(path) == "csv":
        records = list(_rows(path, data))
    else:
        content = texts.parse_json(path, data)
        records = content if isinstance(content, list) else [content]
    tasks = [_whole_task(r) if isinstance(r.get("data"), dict) else _short_task(r) for r in records]
    if is_table:
        fields = typed([task.metadata for task in tasks])
        tasks = [t._replace(metadata=cleaned(own)) for t, own in zip(tasks, fields, strict=True)]
    # The short forms repeat a task for each of its annotations.
    repeats: dict[object, list[Task]] = {}
    for place, task in enumerate(tasks):
        repeats.setdefault((task.id or place, task.image), []).append(task)
    return [_joined(same) if same[1:] else same[0] for same in repeats.values()]


def _joined(same: list[Task]) -> Task:
    """A field that differs is something that each person entered, such as a rating."""
    metadata, disputed = joined(task.metadata for task in same)
    return same[0]._replace(
        submissions=[one for task in same for one in task.submissions],
        unread=same[0].unread | {f"{name} where annotations disagree" for name in disputed},
        metadata=metadata,
    )


def _rows(path: str, data: bytes) -> Iterator[dict[str, Any]]:
    table = texts.parse_table(path, texts.decode(path, data), lambda row: "annotation_id" in row)
    if not table:
        raise ValueError("no column annotation_id")
    for _, cells in table.rows:
        values = (json.loads(cell) if cell.startswith(("[", '{"')) else cell for cell in cells)
        yield dict(zip(table.header, values, strict=False))


def _image_field(fields: dict[str, Any]) -> str:
    if isinstance(fields.get("image"), str):
        return "image"
    found = [name for name, v in fields.items() if isinstance(v, str) and is_picture(_path_of(v))]
    if len(found) != 1:
        raise ValueError(f"a task with {len(found)} images among its fields {listed(fields)}")
    return found[0]


def _path_of(url: str) -> str:
    """Files that Label Studio serves from its own disk are given as `?d=path`."""
    if not url.startswith("/data/") and "://" not in url:
        return url
    parts = urllib.parse.urlsplit(url)
    local = urllib.parse.parse_qs(parts.query.replace("+", "%2B")).get("d")
    return local[0] if local else urllib.parse.unquote(parts.path)


def _annotator(person: Any) -> tuple[str, ...]:
    known = (person.get("email"), person.get("id")) if isinstance(person, dict) else (person,)
    return tuple(texts.as_text(name) for name in known if name)


def _whole_task(task: dict[str, Any]) -> Task:
    field = _image_field(task["data"])
    submissions = [
        Submission(
            texts.as_text(one.get("id", "")),
            _annotator(one.get("completed_by")),
            str(one.get("updated_at") or one.get("created_at") or ""),
            bool(one.get("ground_truth")),
            [{**result, **result.get("value", {}), "value": None} for result in one["result"]],
        )
        for one in task.get("annotations") or task.get("completions") or ()
        if not one.get("was_cancelled")
    ]
    id_, image = texts.as_text(task.get("id", "")), _path_of(task["data"][field])
    unread, metadata = filled_fields(task, _TASK_FIELDS), other_fields(task["data"], [field])
    return Task(id_, image, submissions, unread, metadata)


def _short_task(task: dict[str, Any]) -> Task:
    """The results of each control stand under its name, without their types and ids."""
    field = _image_field(task)
    results, others = [], {}
    for name in sorted(task.keys() - _BOOKKEEPING - {field}):
        value = task[name]
        if isinstance(value, str) and texts.heading(name) in _CHOICE_FIELDS:
            results += [{"choices": [value]}] if value else []
        elif isinstance(value, dict) and "choices" in value:
            results.append(value)
        elif isinstance(value, list) and all(isinstance(part, dict) for part in value):
            results += value
        else:
            others[name] = value
    submission = Submission(
        texts.as_text(task.get("annotation_id") or ""),
        _annotator(task.get("annotator")),
        str(task.get("updated_at") or ""),
        False,
        results,
    )
    submissions = [submission] if submission.id or results else []
    id_ = texts.as_text(task.get("id", ""))
    return Task(id_, _path_of(task[field]), submissions, set(), other_fields(others, ()))
