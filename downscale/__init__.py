"""Correct gridded air-quality forecasts at monitoring stations."""
