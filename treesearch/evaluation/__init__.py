"""Metrics, calibration and significance."""
