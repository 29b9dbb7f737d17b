"""One file for each kind of object storage. `remote` chooses among them."""
