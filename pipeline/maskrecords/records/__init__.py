"""The stored format: record keys, encoding, receipts, the manifest and the NumPy reader."""
