"""Simulate a scenario."""
