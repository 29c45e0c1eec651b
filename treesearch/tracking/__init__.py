"""MLflow: runs, the registry and the UI."""
