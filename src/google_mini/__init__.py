"""Simulate training runs on TPU pods that fail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from google_mini.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from google_mini.collective import ring_allreduce_time, torus_allreduce_time
    from google_mini.config import JobConfig
    from google_mini.inputs.errors import InputError
    from google_mini.metrics.result import SimResult
    from google_mini.planning.crossover import crossover
    from google_mini.planning.plan import plan
    from google_mini.planning.sweep import sweep
    from google_mini.simulator.training_simulator import TrainingSimulator
    from google_mini.topology import Torus3D

__all__ = [
    "InputError",
    "JobConfig",
    "SimResult",
    "Torus3D",
    "TrainingSimulator",
    "crossover",
    "plan",
    "ring_allreduce_time",
    "sweep",
    "torus_allreduce_time",
]

# Loaded on first use, so that the command starts without Numba or pandas.
_HOMES = {
    "InputError": "inputs.errors",
    "JobConfig": "config",
    "SimResult": "metrics.result",
    "Torus3D": "topology",
    "TrainingSimulator": "simulator.training_simulator",
    "crossover": "planning.crossover",
    "plan": "planning.plan",
    "ring_allreduce_time": "collective",
    "sweep": "planning.sweep",
    "torus_allreduce_time": "collective",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
