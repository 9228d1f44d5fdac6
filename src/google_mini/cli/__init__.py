"""The `google-mini` command."""

from google_mini.cli.app import app, main

__all__ = ["app", "main"]
