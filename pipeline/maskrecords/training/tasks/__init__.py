"""Each task's network, loss and metrics."""
