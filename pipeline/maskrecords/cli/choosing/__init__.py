"""Choosing samples and classes on the command line."""
