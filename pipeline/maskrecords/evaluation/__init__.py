"""Uses an exported model: scores it on a data set, and writes its predictions."""
