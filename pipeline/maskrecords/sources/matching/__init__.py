"""Finds the image that a label belongs to, by the stem of its file or by a written reference."""
