"""Data sets in other formats, one file for each."""
