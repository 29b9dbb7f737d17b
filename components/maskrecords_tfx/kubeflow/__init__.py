"""The pipeline on open-source Kubeflow Pipelines v2. See docs/kubeflow.md."""
