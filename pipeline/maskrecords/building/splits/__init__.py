"""Which split and which fold each sample belongs to, and moving it there."""
