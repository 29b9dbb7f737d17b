"""What an epoch consists of, worked out from the index with NumPy before any record is read."""
