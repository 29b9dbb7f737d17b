"""Joins built data sets into one, by the names of their classes and without decoding an image."""
