"""The augmentations of `feeding.augmenting`, for one sample as NumPy arrays."""
