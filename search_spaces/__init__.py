"""What can be chosen: trees, attributes, Optuna spaces and presets."""
