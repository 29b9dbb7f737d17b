# Every target creates what it needs. `make help` lists them.

PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PIN := $(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 \
  --python-platform x86_64-manylinux_2_28
PIN_TORCH := $(subst 3.11,3.13,$(PIN))
PYTEST := $(BIN)/pytest --ignore tests/tfx --ignore tests/clusters --numprocesses 2 --dist loadfile

.PHONY: help install demo test test-core test-frameworks .venv-torch quick lint s3-server geckodriver benchmark fuzz pin

help:
	@echo "make install             .venv, with the maskrecords command in .venv/bin"
	@echo "make demo [DATA=folder]  build, train, and draw predictions in demo/"
	@echo "make quick               ruff, mypy and the quick tests"
	@echo "make test                ruff, mypy and every test but those on Flink and Spark"
	@echo "make test-frameworks     only the tests with PyTorch, Albumentations and Grain"
	@echo "make benchmark           the speed and memory targets (docs/benchmarks.md)"
	@echo "make fuzz [MINUTES=30]   fuzz the C code against zlib, with sanitizers"
	@echo "make airflow             Airflow on this machine, with the DAG loaded"
	@echo "make flink               Flink on this machine; make test-flink tests builds on it"
	@echo "make spark               Spark on this machine; make test-spark tests builds on it"
	@echo "make pin                 update the requirements files from pyproject.toml"

install: .venv/.ready

.venv/.ready: requirements.txt pyproject.toml hatch_build.py $(wildcard pipeline/*/native/*.[ch])
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --requirements requirements.txt
	$(INSTALL) --no-deps --reinstall --editable .
	touch $@

.venv/.dev: requirements-dev.txt requirements-oracles.txt .venv/.ready
	$(INSTALL) --requirements requirements-dev.txt
	$(INSTALL) --no-deps --target .venv/oracles --requirements requirements-oracles.txt
	touch $@

# DATA reaches the script through the environment, so no folder's name is read as shell text.
demo: .venv/.ready
	$(BIN)/python examples/demo.py demo $${DATA:+"$$DATA"}

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

quick: lint
	$(PYTEST) -m "not slow"

# The tests' models are tiny and their processes fill the cores, so more threads only contend.
quick test-core test-tfx test-frameworks: export TF_NUM_INTRAOP_THREADS = 1
quick test-core test-tfx test-frameworks: export OPENBLAS_NUM_THREADS = 1
quick test-core test-tfx test-frameworks: export OMP_NUM_THREADS = 1

test: lint test-core test-tfx test-frameworks

test-core: .venv/.dev s3-server geckodriver
	$(PYTEST)

.venv-torch: .venv-torch/.ready

# PyPI's PyTorch brings gigabytes of CUDA, so Python and PyTorch are conda-forge's.
.venv-torch/.ready: requirements-torch.txt pyproject.toml light/pyproject.toml | .venv/.ready
	rm -rf .venv-torch
	micromamba create --quiet --yes --prefix "$$PWD/.venv-torch" --override-channels --channel conda-forge \
	  python=3.13 pytorch-cpu=2.10 torchvision
	$(BIN)/uv pip install --quiet --python .venv-torch/bin/python --requirements requirements-torch.txt \
	  --editable light
	touch $@

test-frameworks: .venv/.ready
	@if [ -e .venv-torch/.ready ] || command -v micromamba >/dev/null; then \
	  $(MAKE) --no-print-directory .venv-torch && FULL_PYTHON=$(BIN)/python \
	  .venv-torch/bin/python -m pytest --confcutdir tests/frameworks tests/frameworks; \
	elif [ "$$CI" = true ]; then \
	  echo "FAILED: under CI=true the tests of PyTorch and Grain may not be skipped. They need micromamba." >&2; exit 1; \
	else \
	  echo "SKIPPED: the tests of PyTorch and Grain, which need micromamba on PATH." >&2; \
	fi

# The tests of object storage say so if they find no server.
s3-server:
	@if [ ! -x .venv-tools/bin/weed ] && ! command -v weed >/dev/null && command -v micromamba >/dev/null; then \
	  micromamba create --quiet --yes --prefix "$$PWD/.venv-tools" --override-channels --channel conda-forge seaweedfs; \
	fi

# Debian has Firefox but not its driver. The tests of the report say so if they find none.
geckodriver:
	@if [ ! -x .venv-gecko/bin/geckodriver ] && ! command -v geckodriver >/dev/null && command -v micromamba >/dev/null; then \
	  micromamba create --quiet --yes --prefix "$$PWD/.venv-gecko" --override-channels --channel conda-forge geckodriver; \
	fi

# DALI is only a baseline, and takes a gigabyte.
.venv-dali: | .venv/.ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@.new
	$(BIN)/uv pip install --quiet --python $@.new/bin/python numpy pillow nvidia-dali-cuda120==2.4.0
	mv $@.new $@

benchmark: .venv/.dev .venv-dali .venv-torch s3-server
	@test -n "$$DSB" -a -n "$$COCO" || { echo "Give DSB= and COCO=; see docs/benchmarks.md." >&2; exit 2; }
	@status=0; \
	for name in build reading; do $(BIN)/python -m benchmarks.$$name "$$DSB" "$$COCO" || status=1; done; \
	for name in training accuracy suspects report light_install; do $(BIN)/python -m benchmarks.$$name "$$DSB" || status=1; done; \
	$(BIN)/python -m benchmarks.arrays "$$COCO" || status=1; \
	for name in layouts large_scans scale crashes; do $(BIN)/python -m benchmarks.$$name || status=1; done; \
	$(MAKE) .venv-tfx && .venv-tfx/bin/python -m benchmarks.tfx_pipeline "$$DSB" || status=1; \
	$(MAKE) .venv-airflow && .venv-tfx/bin/python -m benchmarks.schedulers "$$DSB" || status=1; \
	exit $$status

.venv-clang:
	micromamba create --quiet --yes --prefix "$$PWD/$@" --override-channels --channel conda-forge clang compiler-rt zlib

fuzz: .venv/.dev .venv-clang
	$(BIN)/python -m tests.native.fuzz .venv-clang $(or $(MINUTES),30)

# Keeps every pin that still fits; delete a requirements file's pins first to upgrade them.
pin: pin-deploy
	$(PIN) pyproject.toml --output-file requirements.txt
	sed -i '1i # The core, for Python 3.11 on Linux x86_64. TFX needs its own: see requirements-tfx.txt.' requirements.txt
	$(PIN) pyproject.toml $(addprefix --extra ,backbones dask dicom imagej nifti opencv s3) --group dev \
	  --constraints requirements.txt \
	  --output-file requirements-dev.txt
	printf '%s\n' albumentations grain pycocotools pytest | $(PIN_TORCH) light/pyproject.toml - \
	  --output-file requirements-torch.txt

include deploy/deploy.mk deploy/clusters/clusters.mk
