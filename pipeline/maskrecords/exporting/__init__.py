"""Writes a data set in other formats, with one file for each format."""
