"""Calibration: scores, their sources and the rules that turn them into intervals."""
