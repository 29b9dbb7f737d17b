"""A data set's folder over time: what it holds, what changed, and publishing a new version."""
