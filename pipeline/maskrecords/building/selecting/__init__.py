"""What a build does and says about the samples, classes and records that it chooses."""
