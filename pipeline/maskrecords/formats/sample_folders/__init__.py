"""A folder for each sample."""
