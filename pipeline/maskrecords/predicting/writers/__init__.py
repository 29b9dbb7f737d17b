"""One file for each format of predictions, and for each thing that can go with them."""
