"""Puts a SavedModel into its folder, and replaces only the files of an earlier one of ours."""

import contextlib
import tempfile
from collections.abc import Collection, Iterator

from maskrecords import storage
from maskrecords.errors import DataError, UsageError
from maskrecords.serving.choices import KEYS
from maskrecords.serving.description import DESCRIPTION, Description, read_description
from maskrecords.storage import ownership

GRAPH = "saved_model.pb"

_NAMES = (GRAPH, "fingerprint.pb", "variables/variables.index", KEYS)


def check(folder: str, names: Collection[str] = _NAMES) -> Collection[str]:
    """Returns the files of our model in a folder, or raises if one of `names` is someone else's."""
    ownership.check_folder(folder, "the model")
    ours: Collection[str] = ()
    with contextlib.suppress(UsageError, DataError):
        ours = {DESCRIPTION, *read_description(folder).files}
    for name in (DESCRIPTION, *names):
        if name not in ours and storage.stat(path := storage.join(folder, name)):
            raise ownership.refusal(path)
    return ours


def publish(saved: str, folder: str, description: Description) -> None:
    """Copies a local SavedModel. The graph goes last, so that a partial copy cannot load."""
    names = [file.path for file in storage.list_files(saved)]
    ours = check(folder, names)
    for name in (GRAPH, *({*ours} - {DESCRIPTION})):
        storage.delete(storage.join(folder, name))
    text = description.model_copy(update={"files": tuple(names)}).model_dump_json(indent=2)
    storage.write_bytes(storage.join(folder, DESCRIPTION), text.encode())
    for name in sorted(names, key=lambda name: name == GRAPH):
        storage.copy(storage.join(saved, name), storage.join(folder, name))


@contextlib.contextmanager
def local_copy(folder: str, description: Description) -> Iterator[str]:
    """Yields a local folder with the model: its own, or a temporary copy."""
    names = [name for name in description.files if name != KEYS]
    for name in names:
        if not storage.stat(storage.join(folder, name)):
            raise DataError(
                f"{folder}: expected a whole model, found no {name}. Copy the whole folder, or "
                "run `maskrecords train` again with --resume."
            )
    if not storage.is_remote(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        for name in names:
            storage.copy(storage.join(folder, name), storage.join(copy, name))
        yield copy
