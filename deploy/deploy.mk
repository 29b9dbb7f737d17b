# The environments of TFX and Airflow, and their tests. The Makefile includes this file, and
# provides .venv/.ready.

DEPLOY_UV := .venv/bin/uv
DEPLOY_INSTALL := $(DEPLOY_UV) pip install --quiet --compile-bytecode
DEPLOY_PIN := $(DEPLOY_UV) pip compile --quiet --no-header --no-annotate --python-version 3.11

.PHONY: .venv-tfx .venv-airflow test-tfx airflow pin-deploy

.venv-tfx: .venv-tfx/.ready
.venv-airflow: .venv-airflow/.ready

.venv-tfx/.ready: requirements-tfx.txt scripts/tfx-python | .venv/.ready
	@scripts/tfx-python --check
	rm -rf .venv-tfx
	UV=$(DEPLOY_UV) scripts/tfx-python .venv-tfx
	$(DEPLOY_INSTALL) --python .venv-tfx/bin/python --requirements requirements-tfx.txt
	$(DEPLOY_INSTALL) --python .venv-tfx/bin/python --no-deps --editable .
	touch $@

.venv-airflow/.ready: requirements-airflow.txt | .venv/.ready
	$(DEPLOY_UV) venv --quiet --clear --python .venv/bin/python .venv-airflow
	$(DEPLOY_INSTALL) --python .venv-airflow/bin/python --requirements requirements-airflow.txt
	touch $@

# The oldest Airflow that the DAG supports, which only the tests use.
.venv-airflow-oldest/.ready: requirements-airflow-oldest.txt | .venv/.ready
	$(DEPLOY_UV) venv --quiet --clear --python .venv/bin/python $(@D)
	$(DEPLOY_INSTALL) --python $(@D)/bin/python --requirements $<
	touch $@

# The tests run in TFX's interpreter, and start Airflow's as a process.
test-tfx:
	@if [ -e .venv-tfx/.ready ] || scripts/tfx-python --check; then \
	  $(MAKE) --no-print-directory .venv-tfx .venv-airflow .venv-airflow-oldest/.ready && \
	  .venv-tfx/bin/python -m pytest tests/tfx; \
	elif [ "$$CI" = true ]; then \
	  echo "FAILED: under CI=true the TFX, Airflow and Kubeflow tests may not be skipped." >&2; exit 1; \
	else \
	  echo "SKIPPED: the TFX, Airflow and Kubeflow tests." >&2; \
	fi

airflow: .venv-tfx .venv-airflow
	deploy/airflow/start

# Keeps every pin that still fits; delete a requirements file first to upgrade all of it.
pin-deploy: | .venv/.ready
	printf '%s\n' hypothesis kfp-kubernetes psutil pytest | $(DEPLOY_PIN) pyproject.toml - \
	  $(addprefix --extra ,tfx backbones dicom imagej nifti opencv s3) \
	  --python-platform x86_64-manylinux_2_39 --output-file requirements-tfx.txt
	echo 'apache-airflow>=3.3,<3.4' | $(DEPLOY_PIN) - \
	  --python-platform x86_64-manylinux_2_28 --output-file requirements-airflow.txt
	echo 'apache-airflow==3.0.0' | $(DEPLOY_PIN) - --exclude-newer 2025-05-01 \
	  --python-platform x86_64-manylinux_2_28 --output-file requirements-airflow-oldest.txt
