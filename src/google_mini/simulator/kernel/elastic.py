"""Slices that an elastic job has dropped: each is repaired and booted in the background, then taken back."""

from google_mini.simulator.kernel.hardware import pod_ready_at, swap_in_pod
from google_mini.simulator.kernel.layout import (
    BOOTING,
    BROKEN,
    NEVER,
    READY,
    RUNNING,
    Record,
    State,
    compilable,
)


@compilable
def _set_stage(job: Record, dropped: Record, stage: int, wake: float) -> None:
    job.booting += int(stage == BOOTING) - int(dropped.stage == BOOTING)
    job.ready += int(stage == READY) - int(dropped.stage == READY)
    dropped.stage, dropped.wake = stage, wake


@compilable
def drop_slice(state: State, number: int) -> bool:
    """Returns whether the slice was running. If it was not, its way back begins again."""
    job, dropped = state.job[0], state.slices[number]
    was_running = bool(dropped.stage == RUNNING)
    if was_running:
        state.away_slices[job.away] = number
        job.away += 1
    _set_stage(job, dropped, BROKEN, job.now + (state.rules[0].detect if job.started else 0.0))
    job.change_at = min(job.change_at, dropped.wake)
    return was_running


@compilable
def tend_slices(state: State) -> None:
    """Move on every slice whose time has come, the lowest-numbered first, as they compete for spares."""
    rules, job = state.rules[0], state.job[0]
    while True:
        due, job.change_at = len(state.slices), NEVER
        for index in range(job.away):
            number = state.away_slices[index]
            job.change_at = min(job.change_at, state.slices[number].wake)
            if state.slices[number].wake <= job.now:
                due = min(due, number)
        if job.change_at > job.now:
            return
        dropped = state.slices[due]
        if dropped.stage == BOOTING:
            _set_stage(job, dropped, READY, NEVER)
            continue
        dropped.wake = pod_ready_at(state, due % rules.pods, due, True)
        if dropped.wake <= job.now:
            swap_in_pod(state, due % rules.pods, due, True)
            _set_stage(job, dropped, BOOTING, job.now + rules.reconfigure_downtime)


@compilable
def has_enough_slices(rules: Record, job: Record, from_scratch: bool) -> bool:
    """A restart from scratch boots every slice anyway, so it need not wait for those still booting."""
    return bool(rules.slices - job.away + job.ready + job.booting * from_scratch >= rules.min_slices)


@compilable
def take_slices_back(state: State, from_scratch: bool) -> None:
    rules, job, still_away = state.rules[0], state.job[0], 0
    for index in range(job.away):
        dropped = state.slices[state.away_slices[index]]
        if dropped.stage == READY or (from_scratch and dropped.stage == BOOTING):
            _set_stage(job, dropped, RUNNING, NEVER)
        else:
            state.away_slices[still_away] = state.away_slices[index]
            still_away += 1
    job.away = still_away
    job.pace = job.away / (rules.slices - job.away)
