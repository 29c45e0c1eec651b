"""Registered models: promoting, rolling back, packaging and the model card."""
