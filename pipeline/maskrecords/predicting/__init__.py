"""`predict`: runs an exported model on images, and writes what it finds."""
