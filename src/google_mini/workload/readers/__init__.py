"""Find a model by its built-in name, or read it from a Hugging Face or MaxText file."""

from google_mini.workload.readers.load import load_model, model_names

__all__ = ["load_model", "model_names"]
