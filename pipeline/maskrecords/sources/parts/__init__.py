"""Divides a large source into parts that hold whole samples, and that are read one by one."""
