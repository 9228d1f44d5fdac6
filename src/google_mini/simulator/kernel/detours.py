"""The links and switches that a rerouting job steers around, and what that costs."""

from google_mini.simulator.kernel.hardware import is_held
from google_mini.simulator.kernel.layout import (
    CABLE_BITS,
    NEVER,
    SWITCH_BITS,
    Record,
    State,
    inlined,
    outlined,
)

_MOST_CABLES = (1 << CABLE_BITS) - 1


@outlined
def note_cut(state: State, owner: int, port: int, is_switch: bool, end: float) -> None:
    """Remember a faulty switch of the pod `owner`, or a faulty link of the unit `owner`."""
    job = state.job[0]
    for index in range(job.detours):
        detour = state.detours[index]
        if detour.owner == owner and detour.port == port and detour.is_switch == is_switch:
            detour.end = max(detour.end, end)
            return
    detour = state.detours[job.detours]
    detour.owner, detour.port, detour.is_switch, detour.end, detour.in_use = (
        owner,
        port,
        is_switch,
        end,
        False,
    )
    job.detours += 1


@outlined
def plan_detours(state: State, keep_earlier: bool) -> float:
    """Mark the detours that a restart would need now, and return their penalty: infinite without routes."""
    rules, job = state.rules[0], state.job[0]
    for index in range(job.detours):
        detour = state.detours[index]
        stays = True
        if not detour.is_switch:
            unit = state.units[detour.owner]
            stays = is_held(state, detour.owner) and unit.down_until <= job.now
            if rules.unlimited and unit.link_until == 0:
                detour.end = 0.0  # A fresh cube has taken over this number.
        detour.wanted = stays and (detour.end > job.now or (keep_earlier and detour.in_use))
    return _penalty(state)


@outlined
def take_detours(state: State, penalty: float) -> None:
    """Put the marked detours to use, and forget repaired faults that are not among them."""
    job, kept = state.job[0], 0
    job.pace = penalty
    job.change_at = NEVER
    for index in range(job.detours):
        detour = state.detours[index]
        detour.in_use = detour.wanted
        if detour.in_use and state.rules[0].until_repair:
            job.change_at = min(job.change_at, detour.end)
        if detour.in_use or detour.end > job.now:
            state.detours[kept] = detour
            kept += 1
    job.detours = kept


@outlined
def end_repaired_detours(state: State) -> None:
    job = state.job[0]
    for index in range(job.detours):
        detour = state.detours[index]
        detour.wanted = detour.in_use and detour.end > job.now
    take_detours(state, min(_penalty(state), job.pace))


@outlined
def next_repair(state: State) -> float:
    job, soonest = state.job[0], NEVER
    for index in range(job.detours):
        if state.detours[index].wanted:
            soonest = min(soonest, state.detours[index].end)
    return soonest


@inlined
def _penalty(state: State) -> float:
    rules, job = state.rules[0], state.job[0]
    if rules.derived:
        return _derived_penalty(state)
    count = 0
    for index in range(job.detours):
        count += state.detours[index].wanted
    return float(count * rules.penalty)


@inlined
def _slice_of(state: State, detour: Record) -> Record:
    return state.slices[state.seats[state.units[detour.owner].seat].slice]


@inlined
def _derived_penalty(state: State) -> float:
    """Every step waits for the slowest slice."""
    rules, job = state.rules[0], state.job[0]
    for index in range(job.detours):
        detour = state.detours[index]
        if detour.wanted and detour.is_switch:
            state.pods[detour.owner].switch_mask |= 1 << detour.port
        elif detour.wanted:
            axis = int(detour.port >= rules.first_y_switch) + int(detour.port >= rules.first_z_switch)
            shift, cut = SWITCH_BITS + axis * CABLE_BITS, _slice_of(state, detour)
            cut.cables += int((cut.cables >> shift) & _MOST_CABLES < _MOST_CABLES) << shift
    # Slices first: each needs its pod's mask, which the second pass clears.
    worst = 0.0
    for index in range(job.detours):
        detour = state.detours[index]
        if detour.wanted and not detour.is_switch and _slice_of(state, detour).cables:
            cut = _slice_of(state, detour)
            worst = max(worst, _look_up(state, cut.cables | state.pods[cut.pod].switch_mask))
            cut.cables = 0
    for index in range(job.detours):
        detour = state.detours[index]
        if detour.wanted and detour.is_switch and state.pods[detour.owner].switch_mask:
            worst = max(worst, _look_up(state, state.pods[detour.owner].switch_mask))
            state.pods[detour.owner].switch_mask = 0
    return worst


@inlined
def _look_up(state: State, key: int) -> float:
    """A price that is not known yet is noted for Python, which then runs the replica again."""
    low, high = 0, len(state.prices)
    while low < high:
        middle = (low + high) // 2
        if state.prices[middle].key == key:
            return float(state.prices[middle].penalty)
        if state.prices[middle].key < key:
            low = middle + 1
        else:
            high = middle
    job = state.job[0]
    for index in range(job.missing):
        if state.missing_prices[index] == key:
            return 0.0
    if job.missing < len(state.missing_prices):
        state.missing_prices[job.missing] = key
        job.missing += 1
    return 0.0
