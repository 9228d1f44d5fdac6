"""The links and switches that a rerouting job steers around, and what that costs.

Each pod keeps its own cuts and their penalty, which is worked out again only once it may have changed.
"""

import numpy as np

from google_mini.simulator.kernel.draws import derive
from google_mini.simulator.kernel.layout import (
    CABLE_BITS,
    NEEDS_PRICE,
    NEVER,
    NOBODY,
    SWITCH_BITS,
    Record,
    State,
    compilable,
)

_MOST_CABLES = (1 << CABLE_BITS) - 1


@compilable
def note_cut(state: State, owner: int, port: int, is_switch: bool, end: float) -> None:
    """Remember a faulty switch of the pod `owner`, or a faulty link of the unit `owner`."""
    job = state.job[0]
    number = owner if is_switch else state.seats[state.units[owner].seat].pod
    pod = state.pods[number]
    pod.stale_at = job.detours_stale_at = 0.0
    for index in range(pod.first_cut, pod.first_cut + pod.cuts):
        cut = state.cuts[index]
        if cut.owner == owner and cut.port == port and cut.is_switch == is_switch:
            cut.end = max(cut.end, end)
            return
    if not pod.cuts:
        state.cut_pods[job.cut_pods] = number
        job.cut_pods += 1
    cut = state.cuts[pod.first_cut + pod.cuts]
    cut.owner, cut.port, cut.is_switch, cut.end, cut.avoided = owner, port, is_switch, end, False
    pod.cuts += 1


@compilable
def plan_detours(state: State, keep_earlier: bool) -> float:
    """Choose the detours that the job needs now, and return their penalty: infinite without routes.

    Typed penalties add up. Derived ones do not, since every step waits for the slowest slice.
    """
    job, derived = state.job[0], state.rules[0].derived
    if job.detours_stale_at > job.now:
        return float(job.detours_penalty)
    penalty, stale_at, still_cut = 0.0, NEVER, 0
    for index in range(job.cut_pods):
        pod = state.pods[state.cut_pods[index]]
        if pod.stale_at <= job.now:
            _plan_pod(state, pod, keep_earlier)
        penalty = max(penalty, pod.penalty) if derived else penalty + pod.penalty
        stale_at = min(stale_at, pod.stale_at)
        state.cut_pods[still_cut] = state.cut_pods[index]
        still_cut += pod.cuts > 0
    job.cut_pods, job.detours_stale_at, job.detours_penalty = still_cut, stale_at, penalty
    return penalty


@compilable
def _plan_pod(state: State, pod: Record, keep_earlier: bool) -> None:
    rules, now = state.rules[0], state.job[0].now
    kept, avoided, switches = pod.first_cut, 0, 0
    pod.stale_at = NEVER
    for index in range(pod.first_cut, pod.first_cut + pod.cuts):
        cut, stays = state.cuts[index], True
        if not cut.is_switch:
            unit = state.units[cut.owner]
            stays = unit.seat < rules.job_units and unit.down_until <= now
            if unit.down_until > now:
                pod.stale_at = min(pod.stale_at, unit.down_until)
        cut.avoided = stays and (cut.end > now or (keep_earlier and cut.avoided))
        if cut.avoided or cut.end > now:
            pod.stale_at = min(pod.stale_at, cut.end)
            avoided += cut.avoided
            switches |= int(cut.avoided and cut.is_switch and rules.derived) << cut.port % SWITCH_BITS
            state.cuts[kept] = cut
            kept += 1
    pod.cuts = kept - pod.first_cut
    pod.penalty = _derived_penalty(state, pod, switches) if rules.derived else avoided * rules.penalty


@compilable
def _slice_of(state: State, cut: Record) -> int:
    """The slice that has this cable cut; nobody for a switch, or for a cable that the job does not use."""
    is_cable = cut.avoided and not cut.is_switch
    return int(state.seats[state.units[cut.owner].seat].slice) if is_cable else NOBODY


@compilable
def _cable_number(state: State, cut: Record) -> int:
    rules = state.rules[0]
    return int(state.units[cut.owner].seat % rules.units_per_slice * rules.switches + cut.port)


@compilable
def _standard_switches(rules: Record, switches: int) -> int:
    """Of a few switches only the count on each axis sets the price, so move them to its lowest numbers."""
    standard, count = 0, 0
    for port in range(rules.switches):
        if switches >> port & 1:
            first = rules.first_y_switch if port >= rules.first_y_switch else 0
            place = rules.first_z_switch if port >= rules.first_z_switch else first
            while standard >> place & 1:
                place += 1
            standard, count = standard | 1 << place, count + 1
    return standard if count <= rules.few_switches else switches


@compilable
def _standard_cables(rules: Record, cables: int) -> int:
    """Each axis's count, rounded down to one that has a price of its own."""
    standard = 0
    for shift in range(SWITCH_BITS, SWITCH_BITS + 3 * CABLE_BITS, CABLE_BITS):
        standard |= rules.priced_cables[cables >> shift & _MOST_CABLES] << shift
    return standard


@compilable
def _derived_penalty(state: State, pod: Record, switches: int) -> float:
    """The worst of the pod's slices. Each is priced under a key made of its cables and the pod's switches."""
    rules, cuts = state.rules[0], range(pod.first_cut, pod.first_cut + pod.cuts)
    if switches and not rules.prices_exactly:
        switches = _standard_switches(rules, switches)
    for index in cuts:
        cut = state.cuts[index]
        if _slice_of(state, cut) == NOBODY:
            continue
        home = state.slices[_slice_of(state, cut)]
        if rules.prices_exactly:
            home.cables ^= np.int64(derive(np.uint64(0), _cable_number(state, cut)) >> np.uint64(1))
        else:
            axis = int(cut.port >= rules.first_y_switch) + int(cut.port >= rules.first_z_switch)
            shift = SWITCH_BITS + axis * CABLE_BITS
            home.cables += int((home.cables >> shift) & _MOST_CABLES < _MOST_CABLES) << shift
    worst = 0.0
    for index in cuts:
        number, key = _slice_of(state, state.cuts[index]), switches
        if number != NOBODY:
            if not state.slices[number].cables:
                continue  # Priced at an earlier cable.
            cables, state.slices[number].cables = state.slices[number].cables, 0
            key ^= cables if rules.prices_exactly else _standard_cables(rules, cables)
        if key:
            worst = max(worst, _look_up(state, ~key if rules.prices_exactly else key, pod, number, switches))
    return worst


@compilable
def _look_up(state: State, key: int, pod: Record, number: int, switches: int) -> float:
    """The first price that is not known is asked of Python, which then runs the replica again."""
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
    if not job.needs:
        job.needs, job.unpriced_key, job.unpriced_switches = NEEDS_PRICE, key, switches
        for index in range(pod.first_cut, pod.first_cut + pod.cuts):
            if number != NOBODY and _slice_of(state, state.cuts[index]) == number:
                state.unpriced_cables[job.unpriced_cables] = _cable_number(state, state.cuts[index])
                job.unpriced_cables += 1
    return 0.0
