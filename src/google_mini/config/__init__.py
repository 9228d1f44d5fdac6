"""Scenarios: as written (`JobConfig`), and with every default filled in (`Run`)."""

from google_mini.config.scenario import FORMAT, JobConfig

__all__ = ["FORMAT", "JobConfig"]
