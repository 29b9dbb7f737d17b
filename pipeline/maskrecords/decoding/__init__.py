"""Decodes image files to arrays, and mask files to runs."""
