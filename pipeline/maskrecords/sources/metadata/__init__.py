"""What a source says of its samples besides their labels: its types, and how it is joined."""
