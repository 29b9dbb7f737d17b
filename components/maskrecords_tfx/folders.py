"""The files and folders that a pipeline keeps in its ROOT from run to run."""

from maskrecords.integration import storage

DATASET = "dataset"
SCHEMA = "schema.pbtxt"
SERVING = "serving"
ARTIFACTS = "artifacts"
METADATA = "metadata.sqlite"
RUNS = "runs"

# These two are in the Evaluator's output `evaluation`.
VERDICT = "verdict.json"
PAGE = "report"


def within(root: str, name: str) -> str:
    """Returns the absolute path of one of ROOT's files or folders."""
    return storage.join(storage.locate(root), name)


def pushed_models(root: str) -> list[str]:
    """Returns the folders of the pushed models, newest first.

    Pusher copies the graph last, so a folder without one is a push that did not finish.
    """
    serving = within(root, SERVING)
    parts = (file.path.partition("/") for file in storage.list_files(serving))
    names = [name for name, _, path in parts if name.isdecimal() and path == "saved_model.pb"]
    return [storage.join(serving, name) for name in sorted(names, key=int, reverse=True)]
