"""Each kind of thing that can be evaluated, as a source of predictions for stored samples."""
