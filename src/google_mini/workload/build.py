"""From a job's settings to what the simulator needs of a step."""

import math
from dataclasses import dataclass
from typing import Any

from google_mini.hardware import Slice
from google_mini.inputs.settings import Default
from google_mini.topology import Network
from google_mini.workload.settings import JobSettings


@dataclass(frozen=True)
class Workload:
    job: JobSettings
    slice: Slice
    steps: int | None
    step_time_s: float
    mfu: float | None = None
    tokens_per_step: int | None = None
    checkpoint_bytes: float | None = None
    estimate: Any = None
    replicated_across_slices: bool = True
    knows_traffic: bool = False
    defaults: tuple[Default, ...] = ()
    warnings: tuple[str, ...] = ()

    def slowdown(self, network: Network) -> float:
        from google_mini.routing import NoRoutesError

        try:
            extra = _collectives_s(self.job, network) - _collectives_s(self.job, Network(self.slice))
        except NoRoutesError:
            return math.inf
        return max(extra, 0.0) / self.step_time_s


def _collectives_s(job: JobSettings, network: Network) -> float:
    if not job.collectives:
        return 0.0
    from google_mini.collective import spans_of_axes, time_collective

    total = 0.0
    for each in job.collectives:
        group = spans_of_axes(network.slice, each.axes) if each.axes else None
        result = time_collective(network, each.kind, each.size, group=group, algorithm=each.algorithm)
        total += each.count * result.time_s
    return total


def build_workload(job: JobSettings, slice: Slice, slices: int) -> Workload:
    step_time = job.step_time or (job.compute_time or 0.0) + _collectives_s(job, Network(slice))
    return Workload(
        job,
        slice,
        job.step_count,
        step_time,
        tokens_per_step=job.tokens_per_step,
        knows_traffic=bool(job.collectives),
    )
