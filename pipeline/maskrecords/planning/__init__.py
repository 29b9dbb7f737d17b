"""What a reader is asked for and what an epoch consists of, worked out before a record is read."""
