"""Reading a part of a data set, or its classes under other names, without a rebuild."""
