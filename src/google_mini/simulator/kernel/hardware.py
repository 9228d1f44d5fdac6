"""Which units are faulty, when a pod has enough healthy ones, and swapping in spares.

Repairs are not events: a unit is healthy once the clock passes its `down_until`. Each pod keeps a linked list
of the job's units that may be faulty, so no work here grows with the size of the fleet.
"""

from google_mini.simulator.kernel.layout import NOBODY, Array, Record, State, compilable

ANY_SLICE = -1


@compilable
def is_held(state: State, unit: int) -> bool:
    return bool(state.units[unit].seat < state.rules[0].job_units)


@compilable
def mark_troubled(state: State, pod: int) -> None:
    if not state.pods[pod].troubled:
        job = state.job[0]
        state.pods[pod].troubled = True
        state.troubled_pods[job.troubled] = pod
        job.troubled += 1


@compilable
def _outdate_detours(state: State, pod: int) -> None:
    if state.pods[pod].cuts:
        state.pods[pod].stale_at = state.job[0].detours_stale_at = 0.0


@compilable
def fail_unit(state: State, number: int, end: float, is_link: bool) -> None:
    job, unit = state.job[0], state.units[number]
    pod = state.seats[unit.seat].pod
    _outdate_detours(state, pod)
    if is_link:
        unit.link_until = max(unit.link_until, end)
    else:
        unit.down_until = max(unit.down_until, end)
    if not is_held(state, number):
        if job.now < unit.abandoned_until < end:
            job.idle += end - unit.abandoned_until
            unit.abandoned_until = end
        return
    mark_troubled(state, pod)
    if not unit.suspected:
        unit.suspected, unit.next_suspect = True, state.pods[pod].first_suspect
        state.pods[pod].first_suspect = number


@compilable
def wipe_memory(state: State, seat: int) -> None:
    """Lose the copies that this seat held, and the memory tier with them if one was the last of its share."""
    rules, job = state.rules[0], state.job[0]
    state.seats[seat].wiped = job.epoch
    stride = rules.units_per_slice if rules.slices > 1 else 1
    in_a_row = 0
    for distance in range(1 - rules.copies, rules.copies):
        holder = state.seats[(seat + distance * stride) % rules.job_units]
        in_a_row = in_a_row + 1 if holder.wiped == job.epoch else 0
        if in_a_row == rules.copies:
            job.has_memory = False


@compilable
def _healthy_at(unit: Record, links_count: bool) -> float:
    return float(max(unit.down_until, unit.link_until) if links_count else unit.down_until)


@compilable
def _spare_seats(rules: Record, pod: int) -> range:
    first = rules.job_units + pod * rules.spares
    return range(first, first + rules.spares)


@compilable
def _forget_repaired(state: State, pod: Record) -> None:
    number, pod.first_suspect = pod.first_suspect, NOBODY
    while number != NOBODY:
        unit = state.units[number]
        following = unit.next_suspect
        unit.suspected = is_held(state, number) and _healthy_at(unit, True) > state.job[0].now
        if unit.suspected:
            unit.next_suspect, pod.first_suspect = pod.first_suspect, number
        number = following


@compilable
def pod_ready_at(state: State, pod: int, only_slice: int, links_count: bool) -> float:
    """The earliest that the job, or one slice of it, can have its hardware in this pod.

    Later faults can only put that off, so nothing needs checking again before then.
    """
    rules, now = state.rules[0], float(state.job[0].now)
    if links_count and state.pods[pod].switch_until > now:
        return float(state.pods[pod].switch_until)
    if rules.unlimited:
        return now
    _forget_repaired(state, state.pods[pod])
    waits = 0
    number = state.pods[pod].first_suspect
    while number != NOBODY:
        unit = state.units[number]
        if _needs_swap(state, unit, only_slice, links_count):
            state.scratch[waits] = _healthy_at(unit, links_count)
            waits += 1
        number = unit.next_suspect
    lacking = waits
    for seat in _spare_seats(rules, pod):
        if not lacking:
            break
        state.scratch[waits] = _healthy_at(state.units[state.seats[seat].unit], True)
        if state.scratch[waits] > now:
            waits += 1
        else:
            lacking -= 1
    return _smallest(state.scratch, waits, lacking - 1) if lacking else now


@compilable
def _needs_swap(state: State, unit: Record, only_slice: int, links_count: bool) -> bool:
    if only_slice != ANY_SLICE and state.seats[unit.seat].slice != only_slice:
        return False
    return bool(unit.seat < state.rules[0].job_units and _healthy_at(unit, links_count) > state.job[0].now)


@compilable
def job_ready_at(state: State, links_count: bool) -> float:
    job, troubled = state.job[0], state.troubled_pods
    for index in range(job.troubled):
        ready_at = pod_ready_at(state, troubled[index], ANY_SLICE, links_count)
        if ready_at > job.now:
            troubled[0], troubled[index] = troubled[index], troubled[0]  # The likeliest to be late next time.
            return ready_at
    return float(job.now)


@compilable
def swap_in_pod(state: State, pod: int, only_slice: int, links_count: bool) -> bool:
    """Replace the faulty units, in the order of their seats. Returns whether there were any."""
    swapped = False
    while True:
        first, faulty = NOBODY, 0
        number = state.pods[pod].first_suspect
        while number != NOBODY:
            unit = state.units[number]
            if _needs_swap(state, unit, only_slice, links_count):
                faulty += 1
                if first == NOBODY or unit.seat < state.units[first].seat:
                    first = number
            number = unit.next_suspect
        if faulty:
            _replace(state, pod, first)
            swapped = True
        if faulty <= 1:
            _forget_repaired(state, state.pods[pod])
            return swapped


@compilable
def swap_in_job(state: State, links_count: bool) -> bool:
    job, swapped = state.job[0], False
    for index in range(job.troubled):
        swapped |= swap_in_pod(state, state.troubled_pods[index], ANY_SLICE, links_count)
        state.pods[state.troubled_pods[index]].troubled = False
    job.troubled = 0
    return swapped


@compilable
def _replace(state: State, pod: int, number: int) -> None:
    rules, job, faulty = state.rules[0], state.job[0], state.units[number]
    _outdate_detours(state, pod)
    if job.started:
        faulty.abandoned_until = _healthy_at(faulty, True)
        job.idle += faulty.abandoned_until - job.now
    if rules.unlimited:
        # A fresh cube takes over the number.
        faulty.down_until = faulty.link_until = 0.0
        for index in range(state.pods[pod].first_cut, state.pods[pod].first_cut + state.pods[pod].cuts):
            if state.cuts[index].owner == number and not state.cuts[index].is_switch:
                state.cuts[index].end = 0.0
        return
    lowest = len(state.units)
    for seat in _spare_seats(rules, pod):
        candidate = state.seats[seat].unit
        lowest = min(lowest, candidate if _healthy_at(state.units[candidate], True) <= job.now else lowest)
    spare = state.units[lowest]
    faulty.seat, spare.seat = spare.seat, faulty.seat
    state.seats[faulty.seat].unit, state.seats[spare.seat].unit = number, lowest


@compilable
def _smallest(values: Array, count: int, rank: int) -> float:
    """The value of that rank, from 0, among the first `count`, by quickselect."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low = left if right < rank else low
        high = right if rank < left else high
    return float(values[rank])
