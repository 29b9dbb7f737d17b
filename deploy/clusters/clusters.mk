# Clusters on this machine, and their tests. They need a JDK 17 and Maven, and keep their jars in
# .venv-flink and .venv-spark. The Makefile includes this file.

.PHONY: flink spark test-flink test-spark

flink spark: .venv/.dev
	$(BIN)/python -m deploy.$@.cluster

test-flink test-spark: test-%: .venv/.dev
	$(BIN)/pytest tests/clusters/test_$*.py
