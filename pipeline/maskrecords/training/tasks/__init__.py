"""Each task's network and loss."""
