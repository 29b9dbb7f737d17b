"""Each run's folder in ROOT, which holds its large artifacts. KFP keeps only references to them.

KFP's launcher copies each artifact of a step in full, from its store or to it, and nothing ever
empties that store. Every pod sees ROOT, so there is no need for those copies.
"""

import datetime
import json
import logging
import os
import posixpath
import re
from pathlib import Path

from maskrecords import MaskRecordsError
from maskrecords.integration import mark, storage
from maskrecords_tfx import folders

_LOG = logging.getLogger("maskrecords.tfx")

_REFERENCE = "maskrecords-reference.json"
_NAME, _NAME_FORMAT = re.compile(r"\d{8}T\d{6}\.\d{6}Z"), "%Y%m%dT%H%M%S.%fZ"


def start(root: str, keep: int) -> str:
    """Returns the folder of a new run, after deleting old ones so that `keep` will be left."""
    mark(storage.locate(root))
    runs = folders.within(root, folders.RUNS)
    # A step that failed has left empty folders, which no listing shows.
    storage.delete_empty_folders(runs)
    names = {file.path.partition("/")[0] for file in storage.walk(runs)}
    for name in sorted(filter(_NAME.fullmatch, names), reverse=True)[keep - 1 :]:
        _LOG.info("Deleting the artifacts of an old run, %s.", storage.join(runs, name))
        storage.delete_folder(storage.join(runs, name))
    return storage.join(runs, datetime.datetime.now(datetime.UTC).strftime(_NAME_FORMAT))


def refer(artifact: Path, run: str, name: str) -> str:
    """Returns an empty folder for an output, and writes a reference to it into KFP's folder."""
    folder = storage.join(run, name)
    # A step that is tried again finds what it wrote before.
    storage.delete_folder(folder)
    if not storage.is_remote(folder):
        os.makedirs(folder)
    (artifact / _REFERENCE).write_text(json.dumps({"folder": folder}))
    return folder


def follow(artifact: Path) -> tuple[str, str] | None:
    """Returns the run's folder and the artifact's, if an input is a reference."""
    if not (artifact / _REFERENCE).is_file():
        return None
    folder = json.loads((artifact / _REFERENCE).read_text())["folder"]
    if not any(storage.walk(folder)):
        raise MaskRecordsError(
            f"{folder}: expected an earlier step's output, found nothing. Either later runs have "
            "pruned it, so start a new run, or ROOT is not on a volume that all pods share."
        )
    return posixpath.dirname(folder), folder
