"""Kaggle's tables of run lengths."""
