"""Keeps a run's whole state in one file, which is replaced atomically."""

import contextlib
import json
import os
import tempfile
import zipfile
from typing import Any

import tensorflow as tf

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.storage import ownership

_NAME = "checkpoint.zip"
_SETTINGS = "maskrecords-run.json"
_PREFIX = "state"


def _read_settings(path: str) -> dict[str, Any] | None:
    with storage.open_file(path) as file, contextlib.suppress(zipfile.BadZipFile, KeyError):
        return json.loads(zipfile.ZipFile(file).read(_SETTINGS))
    return None


def _shown(setting: Any) -> str:
    return "the default" if setting is None else repr(setting)


class CheckpointFile:
    """The checkpoint in a folder. It can be resumed only by a run with the same `settings`."""

    def __init__(self, folder: str, settings: dict[str, Any]) -> None:
        self._folder, self._path = folder, storage.join(folder, _NAME)
        self._settings = json.loads(json.dumps(settings))
        self._found = ownership.claim(self._path, _read_settings, "give another --checkpoints")

    def can_resume(self) -> bool:
        """Returns whether there is a checkpoint, and raises `UsageError` if it is another run's."""
        if self._found is None:
            return False
        changes = [
            f"{name} {_shown(self._found.get(name))}, now {_shown(value)}"
            for name, value in self._settings.items()
            if self._found.get(name) != value
        ]
        if changes:
            raise UsageError(
                f"{self._path}: expected a checkpoint of this run, found one with "
                f"{'; '.join(changes)}. Give the same options and --version, or leave out --resume."
            )
        return True

    def restore(self, state: tf.train.Checkpoint) -> None:
        with storage.local_copy(self._path) as local, tempfile.TemporaryDirectory() as scratch:
            try:
                with zipfile.ZipFile(local) as archive:
                    archive.extractall(scratch)
                # The file may hold more than is asked for, such as release 0.1.0's iterator.
                status = state.read(os.path.join(scratch, _PREFIX)).expect_partial()
                status.assert_existing_objects_matched()
            except (zipfile.BadZipFile, ValueError, AssertionError, tf.errors.OpError) as error:
                raise UsageError(
                    f"{self._path}: expected the state of this network and its input, found "
                    "another or a damaged one. Leave out --resume to start afresh."
                ) from error

    def save(self, state: tf.train.Checkpoint) -> None:
        with tempfile.TemporaryDirectory() as scratch, storage.draft(self._folder) as draft:
            state.write(os.path.join(scratch, _PREFIX))
            with zipfile.ZipFile(draft, "w") as archive:
                archive.writestr(_SETTINGS, json.dumps(self._settings))
                for name in os.listdir(scratch):
                    archive.write(os.path.join(scratch, name), name)
            storage.sync(draft)
            storage.commit(draft, self._path)
