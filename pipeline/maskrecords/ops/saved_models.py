"""Loads a SavedModel from any local folder."""

import atexit
import os
import re
import shutil
import tempfile
from typing import Any

import tensorflow as tf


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
