"""MLflow's runs and its UI."""
