"""Decides what the values in mask files mean, and reads the files accordingly."""
