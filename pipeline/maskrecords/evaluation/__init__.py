"""Judges a model or its predictions on a data set, and the labels by the model."""
