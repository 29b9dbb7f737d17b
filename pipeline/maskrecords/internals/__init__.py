"""Every use of a library's private parts, with one file for each library.

pyproject.toml bounds the version of each, and tests/internals names the part that has moved.
"""
