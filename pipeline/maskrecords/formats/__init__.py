"""The formats that a source can have. Each is one file or folder, which `registry` finds."""
