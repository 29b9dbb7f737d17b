"""Choosing samples and classes when building."""
