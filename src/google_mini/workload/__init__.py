"""Model and sharding → FLOPs, memory, collectives, step time."""

from google_mini.workload.build import Workload, build_workload
from google_mini.workload.model import Model
from google_mini.workload.settings import JobSettings, Parallelism

__all__ = ["JobSettings", "Model", "Parallelism", "Workload", "build_workload"]
