"""The inner loops that NumPy cannot express, in C, and the only code that calls them."""
