"""The names of the files that hold the predictions of a whole run."""

RESULTS = "results.json"
ANNOTATIONS = "annotations.json"
COPIES = "images/"
