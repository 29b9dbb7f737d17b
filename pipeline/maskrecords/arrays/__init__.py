"""`ArrayDataset`: what `input_fn` gives, one sample at a time, with NumPy alone."""
