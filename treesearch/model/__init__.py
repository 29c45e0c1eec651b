"""What prediction needs. It imports neither Ray nor Optuna, and goes into registered models."""
