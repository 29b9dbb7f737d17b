"""Finds the images to predict on: among files, in a source, or in a stored data set."""
