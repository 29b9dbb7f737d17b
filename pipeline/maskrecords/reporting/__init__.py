"""Shows a data set to people: the report page and contact sheets."""
