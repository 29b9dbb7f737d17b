"""What a pipeline keeps in its ROOT from run to run."""

import hashlib

from maskrecords import storage

DATASET = "dataset"
SCHEMA = "schema.pbtxt"
SERVING = "serving"
ARTIFACTS = "artifacts"
METADATA = "metadata.sqlite"

_GRAPH = "saved_model.pb"
_WEIGHTS_INDEX = "variables/variables.index"


def pushed_models(root: str) -> list[str]:
    """Returns the folders of the pushed models, newest first.

    Pusher copies the graph last, so a folder without one is a push that did not finish.
    """
    serving = storage.join(root, SERVING)
    parts = (file.path.partition("/") for file in storage.list_files(serving))
    names = [name for name, _, path in parts if name.isdecimal() and path == _GRAPH]
    return [storage.join(serving, name) for name in sorted(names, key=int, reverse=True)]


def model_identity(folder: str) -> str:
    """Returns a hash that copies of a SavedModel share. The index has each weight's checksum."""
    files = (storage.read_bytes(storage.join(folder, path)) for path in (_GRAPH, _WEIGHTS_INDEX))
    return hashlib.sha256(b"".join(files)).hexdigest()
