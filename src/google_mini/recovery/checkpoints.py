"""The `[checkpoint]` table of a scenario, and the schedule that it resolves to."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from google_mini.failures.fleet import Fleet
from google_mini.inputs.errors import InputError
from google_mini.inputs.settings import ASSUMPTION, Notes, Settings
from google_mini.units import display
from google_mini.units.fields import Duration, PositiveCount, parsed_by, positive
from google_mini.units.quantities import DURATION, parse_count, split_quantity
from google_mini.workload import Workload

# Orbax's guide: Llama 70B, and Llama 8B, whose times are taken to be the part that does not grow with size.
_ORBAX_70B = {"upload": 62.0, "restore": 41.0}
_ORBAX_8B = {"upload": 59.0, "restore": 23.0}
_BARRIER_S = 1.0
_PAUSE_S = 10.0


def _parse_interval(value: object) -> int | float | str:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        number, unit = split_quantity(value)
    except InputError as error:
        raise InputError(f'{error}; give a time, a number of steps or "auto"') from None
    if unit.lower() in ("", "step", "steps"):
        return positive(parse_count(str(number)))
    return positive(DURATION.parse(value))


# An int counts steps, and a float is seconds.
Interval = Annotated[
    int | float | Literal["auto"],
    parsed_by(_parse_interval, lambda every: DURATION.write(every) if isinstance(every, float) else every),
]


class MemorySettings(Settings):
    """A second tier in host memory. Each unit's share is held by it and by `copies` − 1 others."""

    every: Interval = "auto"
    save: Duration | None = None
    restore: Duration | None = None
    copies: Annotated[PositiveCount, Field(le=16)] = 2


class CheckpointSettings(Settings):
    every: Interval = "auto"
    save: Duration | None = None
    upload: Duration | None = None
    restore: Duration | None = None
    memory: MemorySettings | None = None


@dataclass(frozen=True)
class Tier:
    every: int
    save: float
    restore: float
    upload: float = 0.0


@dataclass(frozen=True)
class Schedule:
    storage: Tier
    memory: Tier | None = None
    copies: int = 0

    def fault_free_s(self, steps: int, step_time: float) -> float:
        """The wall time of a run in which nothing fails."""
        storage, memory = self.storage, self.memory

        def work(length: int) -> float:
            return length * step_time + ((length - 1) // memory.every * memory.save if memory else 0.0)

        whole, rest = divmod(steps, storage.every)
        first = storage.every if whole else rest
        later = max(whole - 1, 0) * (max(work(storage.every), storage.upload) + storage.save)
        last = max(work(rest), storage.upload) + storage.save if whole and rest else 0.0
        return work(first) + storage.save + later + last + storage.upload


def best_interval_s(save_s: float, hit_rate: float) -> float:
    """The work between saves that minimises Daly's exact run time, for hits at `hit_rate` a second."""
    if not hit_rate:
        return math.inf
    # With x = rate × interval, the minimum is where −x − ln(1 − x) = rate × save.
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if -middle - math.log1p(-middle) < hit_rate * save_s else (low, middle)
    return low / hit_rate


def resolve_schedule(
    settings: CheckpointSettings, workload: Workload, steps: int, fleet: Fleet, hit_rate: float, notes: Notes
) -> Schedule:
    times = _default_times(workload, fleet)

    def seconds(key: str, given: float | None) -> float:
        if given is not None:
            return given
        value, source = times[key]
        notes.default(f"checkpoint.{key}", display.duration(value), source)
        return value

    def interval(key: str, every: int | float | str, save: float, upload: float) -> int:
        if isinstance(every, int):
            return min(every, steps)
        length = every if isinstance(every, float) else max(best_interval_s(save, hit_rate), upload)
        count = max(round(min(length / workload.step_time_s, steps)), 1)
        if every == "auto":
            why = "auto: only at the end, since nothing fails"
            if hit_rate:
                why = f"auto: Daly's optimum for a hit every {display.duration(1 / hit_rate)}"
            value = f"{display.counted(count, 'step')} ({display.duration(count * workload.step_time_s)})"
            notes.default(f"checkpoint.{key}", value, why)
        return count

    save, upload = seconds("save", settings.save), seconds("upload", settings.upload)
    restore = seconds("restore", settings.restore)
    storage = Tier(interval("every", settings.every, save, upload), save, restore, upload)
    if settings.memory is None:
        return Schedule(storage)
    save = seconds("memory.save", settings.memory.save)
    restore = seconds("memory.restore", settings.memory.restore)
    if "copies" not in settings.memory.model_fields_set:
        notes.default("checkpoint.memory.copies", str(settings.memory.copies), ASSUMPTION)
    memory = Tier(interval("memory.every", settings.memory.every, save, 0.0), save, restore)
    holders = fleet.slices if fleet.slices > 1 else fleet.job_units
    if settings.memory.copies > holders:
        place = "slice" if fleet.slices > 1 else fleet.unit
        notes.warn(
            f"checkpoint.memory.copies is {settings.memory.copies}, but the job has only "
            f"{display.counted(holders, place)} to hold them"
        )
    return Schedule(storage, memory, min(settings.memory.copies, holders))


def _default_times(workload: Workload, fleet: Fleet) -> dict[str, tuple[float, str]]:
    """The time and its source for each key that a scenario may leave out."""
    if workload.checkpoint_bytes is None:
        orbax = f"{ASSUMPTION}: Llama 70B in the Orbax guide"
        return {
            "save": (_PAUSE_S, ASSUMPTION),
            "upload": (_ORBAX_70B["upload"], orbax),
            "restore": (_ORBAX_70B["restore"], orbax),
            "memory.save": (_BARRIER_S, ASSUMPTION),
            "memory.restore": (_PAUSE_S, ASSUMPTION),
        }
    hardware = fleet.slice.hardware
    hosts = fleet.slice.hosts * (1 if workload.replicated_across_slices else fleet.slices)
    share = workload.checkpoint_bytes / hosts

    def moving(fixed_s: float, fixed_source: str, bandwidth: float, way: str) -> tuple[float, str]:
        source = (
            f"{ASSUMPTION}: {fixed_s:g} s{fixed_source} + {display.size(share, binary=False)} a host "
            f"at {display.bandwidth(bandwidth)} {way}"
        )
        return fixed_s + share / bandwidth, source

    pause = moving(_BARRIER_S, "", hardware.host_bandwidth, "to its memory")
    network = hardware.dcn_bandwidth * hardware.chips_per_host
    return {
        "save": pause,
        "upload": moving(_ORBAX_8B["upload"], " (Orbax guide)", hardware.storage_bandwidth, "to storage"),
        "restore": moving(_ORBAX_8B["restore"], " (Orbax guide)", hardware.storage_bandwidth, "from storage"),
        "memory.save": pause,
        "memory.restore": moving(_BARRIER_S, "", network, "from a peer"),
    }
