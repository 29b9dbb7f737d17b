"""Speed and memory targets. Run one as `python -m benchmarks.<name>`."""
