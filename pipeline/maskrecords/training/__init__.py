"""Reference models, their training and export, and what uses an exported model."""
