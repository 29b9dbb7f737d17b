"""Accounts for every file of a source, so that no label is left out in silence."""
