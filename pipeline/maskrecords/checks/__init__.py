"""Finds faults in a built data set, such as leaks between splits and inverted masks."""
