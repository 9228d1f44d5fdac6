"""Simulate training runs on TPU pods that fail."""

__version__ = "0.1.0"
