"""Model and sharding → FLOPs, memory, collectives, step time."""

from google_mini.workload.build import Workload, build_workload
from google_mini.workload.estimate import StepEstimate
from google_mini.workload.maxtext_flags import maxtext_flags
from google_mini.workload.model import Model
from google_mini.workload.readers import load_model, model_names
from google_mini.workload.search import candidate_jobs
from google_mini.workload.settings import JobSettings, Parallelism

__all__ = [
    "JobSettings",
    "Model",
    "Parallelism",
    "StepEstimate",
    "Workload",
    "build_workload",
    "candidate_jobs",
    "load_model",
    "maxtext_flags",
    "model_names",
]
