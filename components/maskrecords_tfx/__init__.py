"""TFX components and the TFX pipeline, thin over the `maskrecords` library."""
