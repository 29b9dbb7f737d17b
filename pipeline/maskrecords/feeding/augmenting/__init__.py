"""The augmentations of `input_fn`, as graph ops. `arrays.augmenting` has the same in NumPy."""
