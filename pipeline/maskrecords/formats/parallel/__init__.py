"""Images and masks that are paired by their names."""
