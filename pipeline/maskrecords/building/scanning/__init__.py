"""Lists a source, decides how to read it, and surveys it: whole, or in parts by Beam jobs."""
