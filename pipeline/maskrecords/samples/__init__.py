"""Samples, masks as runs, geometry and decoding. NumPy only: no TensorFlow and no Beam."""
