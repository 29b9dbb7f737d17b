"""Samples, masks as runs, and the geometry that moves them. It needs NumPy and no TensorFlow."""
