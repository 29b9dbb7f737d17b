"""The pieces of a build that are spread over workers, and the choice of where each runs."""
