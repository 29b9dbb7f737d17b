"""TensorFlow graph functions for images and masks."""
