"""What a fault does to the job, and how each policy gets it going again."""

from google_mini.simulator.kernel.detours import note_cut, plan_detours
from google_mini.simulator.kernel.elastic import drop_slice, has_enough_slices, take_slices_back
from google_mini.simulator.kernel.hardware import (
    fail_unit,
    is_held,
    job_ready_at,
    mark_troubled,
    swap_in_job,
    wipe_memory,
)
from google_mini.simulator.kernel.layout import (
    ELASTIC,
    JOB_OWNED,
    NAIVE,
    NEVER,
    NOBODY,
    POD_OWNED,
    REROUTE,
    RESTARTING,
    SLICE_OWNED,
    STOPPED,
    TAKES_LINK,
    TAKES_NOTHING,
    TAKES_SLICE,
    TAKES_SWITCH,
    TRAINING,
    UNIT_OWNED,
    Record,
    State,
    compilable,
)
from google_mini.simulator.kernel.training import roll_back, stop_training


@compilable
def strike(state: State, owned_by: int, owner: int, component: int, takes_out: int, end: float) -> bool:
    """Apply a fault that starts now. Returns whether it hit the job."""
    rules, job = state.rules[0], state.job[0]
    struck_slice = owner if owned_by == SLICE_OWNED else NOBODY
    if owned_by == UNIT_OWNED and is_held(state, owner):
        struck_slice = state.seats[state.units[owner].seat].slice

    if takes_out == TAKES_SWITCH:
        state.pods[owner].switch_until = max(state.pods[owner].switch_until, end)
        mark_troubled(state, owner)
    elif takes_out == TAKES_SLICE and struck_slice != NOBODY:
        _fail_slice(state, struck_slice, end)
    elif takes_out != TAKES_NOTHING:
        fail_unit(state, owner, end, takes_out == TAKES_LINK)
        if job.has_memory and struck_slice != NOBODY and takes_out != TAKES_LINK:
            wipe_memory(state, state.units[owner].seat)
    is_cut = takes_out in (TAKES_LINK, TAKES_SWITCH)
    if is_cut and rules.policy == REROUTE:
        note_cut(state, owner, component % rules.switches, takes_out == TAKES_SWITCH, end)

    hit = owned_by != UNIT_OWNED or struck_slice != NOBODY
    if hit and rules.policy == ELASTIC and owned_by != JOB_OWNED:
        hit = _drop_pod(state, owner) if owned_by == POD_OWNED else drop_slice(state, struck_slice)
    if not (hit and job.started):
        return False
    _stop(rules, job, is_cut, owned_by == JOB_OWNED)
    if takes_out != TAKES_NOTHING:
        job.blocked_until = max(job.blocked_until, end)
    return True


@compilable
def _fail_slice(state: State, number: int, end: float) -> None:
    size = state.rules[0].units_per_slice
    for seat in range(number * size, (number + 1) * size):
        fail_unit(state, state.seats[seat].unit, end, False)
        if state.job[0].has_memory:
            wipe_memory(state, seat)


@compilable
def _drop_pod(state: State, pod: int) -> bool:
    rules, was_running = state.rules[0], False
    for number in range(pod, rules.slices, rules.pods):
        was_running |= drop_slice(state, number)
    return was_running


@compilable
def _stop(rules: Record, job: Record, is_cut: bool, is_crash: bool) -> None:
    job.hits += 1
    if job.phase == TRAINING:
        job.interruptions += 1
        job.only_links = True
        stop_training(rules, job)
    job.only_links &= is_cut
    job.phase = STOPPED
    job.detected_at = job.now + rules.detect
    if job.cut_pods or rules.policy == ELASTIC:
        # A hit can end a wait: a lost cube takes its cut links along, and lost state changes who can rejoin.
        job.wake = job.now

    keeps_state = rules.policy == REROUTE and job.only_links and not rules.rollback
    if rules.policy == ELASTIC:
        keeps_state = job.away < rules.slices and not is_crash
        # Slices that were away have no copy of the latest save.
        job.has_memory &= job.away < rules.slices or rules.slices == 1
    if job.rolled_back or not keeps_state:
        roll_back(rules, job)


@compilable
def try_restart(state: State) -> None:
    """Begin the restart if the policy has its hardware; otherwise set `job.wake` to when it next might."""
    rules, job = state.rules[0], state.job[0]
    if rules.policy == ELASTIC:
        _try_elastic(state)
    elif rules.policy == NAIVE and job.started:
        job.wake = job.blocked_until
        if job.wake <= job.now:
            _begin_restart(job, rules.naive_downtime)
    else:
        _try_reconfigure(state)


@compilable
def _try_reconfigure(state: State) -> None:
    """Reroute is reconfigure, except that while routes exist, cut links and switches do not count."""
    rules, job = state.rules[0], state.job[0]
    job.pace = 0.0
    while job.cut_pods:
        keep_earlier = job.started and not (job.rolled_back or rules.until_repair)
        job.pace = plan_detours(state, keep_earlier)
        if job.pace < NEVER or not keep_earlier:
            break
        roll_back(rules, job)  # Only a restart from a checkpoint drops the detours round repaired links.
    no_routes = job.pace == NEVER
    links_count = no_routes or rules.policy != REROUTE
    for index in range(job.cut_pods if no_routes else 0):
        mark_troubled(state, state.cut_pods[index])
    job.wake = job_ready_at(state, links_count)
    if no_routes:
        job.pace, job.wake = 0.0, min(job.wake, job.detours_stale_at)
    if job.wake > job.now:
        return
    job.only_links &= not swap_in_job(state, links_count)
    if rules.until_repair and job.cut_pods:
        job.change_at = job.detours_stale_at
    rerouted = rules.policy == REROUTE and job.only_links
    _begin_restart(job, rules.reroute_downtime if rerouted else rules.reconfigure_downtime)


@compilable
def end_repaired_detours(state: State) -> None:
    job = state.job[0]
    job.change_at = NEVER
    if job.phase != STOPPED:
        job.pace = min(job.pace, plan_detours(state, False))
        job.change_at = job.detours_stale_at


@compilable
def _try_elastic(state: State) -> None:
    rules, job = state.rules[0], state.job[0]
    from_scratch = job.rolled_back or not job.started
    if has_enough_slices(rules, job, from_scratch):
        take_slices_back(state, from_scratch)
        _begin_restart(job, rules.reconfigure_downtime if from_scratch else rules.elastic_downtime)
    else:
        job.wake = NEVER  # Until a dropped slice moves on.


@compilable
def _begin_restart(job: Record, downtime: float) -> None:
    """The first start is free: the job's clock begins once it is loaded, or waits for hardware."""
    job.resume_at = job.now
    if job.started:
        job.resume_at += downtime + (job.restore if job.rolled_back else 0.0)
    job.phase, job.started, job.wake = RESTARTING, True, 0.0
