"""The exported model: its graph, its folder, and loading it again."""
