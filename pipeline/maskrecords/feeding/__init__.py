"""Reads a stored data set as batches: `input_fn`, its augmentation, and `head`."""
