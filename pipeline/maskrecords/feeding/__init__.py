"""From a stored data set to batches: `input_fn`, augmentation and `head`."""
