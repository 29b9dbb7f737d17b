"""Compares predictions with labels, wherever the predictions come from. NumPy only."""
