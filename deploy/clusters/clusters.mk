# Clusters on this machine, and their tests. They need a JDK 17 and Maven, and keep their jars in
# .venv-flink. The Makefile includes this file.

.PHONY: flink test-flink

flink: .venv/.dev
	$(BIN)/python -m deploy.flink.cluster

test-flink: .venv/.dev
	$(BIN)/pytest tests/clusters/test_flink.py
