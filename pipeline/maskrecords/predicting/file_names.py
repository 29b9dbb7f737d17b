"""The names of the files that go with predictions, or that hold those of a whole run."""

OVERLAY = ".overlay.jpg"
PROBABILITIES = ".probabilities.tif"

RESULTS = "results.json"
ANNOTATIONS = "annotations.json"
COPIES = "images/"
