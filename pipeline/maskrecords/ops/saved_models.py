"""Loads a SavedModel from any folder."""

import atexit
import os
import re
import shutil
import tempfile
from typing import Any

import tensorflow as tf

from maskrecords import storage
from maskrecords.errors import DataError


def local_folder(folder: str) -> str:
    """Returns the folder, or a copy of one in object storage that lasts as long as this process."""
    if not storage.is_remote(folder):
        return folder
    copy = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for file in storage.walk(folder):
        if ".." in file.path.split("/"):
            raise DataError(f"{folder}: expected a SavedModel, found {file.path}. Delete that.")
        storage.copy(storage.join(folder, file.path), os.path.join(copy, file.path))
    return copy


def load_saved_model(folder: str) -> Any:
    """TensorFlow takes the path of the variables for a glob, so an odd one goes through a link."""
    if re.search(r"[][*?\\]", os.path.abspath(folder)) and "://" not in folder:
        # The model reads its assets through the link for as long as it lives.
        scratch = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        link = os.path.join(scratch, "model")
        os.symlink(os.path.abspath(folder), link)
        folder = link
    return tf.saved_model.load(folder)
