"""The processes that a build's work runs in."""
