"""Run replicas: feed each one's faults to the job until it ends.

At one instant, repairs come first, then whatever the job can do, then all the faults that start then.
"""

from google_mini.simulator.kernel.elastic import tend_slices
from google_mini.simulator.kernel.history import next_window, start_history
from google_mini.simulator.kernel.layout import (
    BEFORE_START,
    CAN_GROW,
    CANCELLED,
    COMPLETED,
    DETECTING,
    ELASTIC,
    ENDED,
    FINISHED,
    HIT,
    HOPELESS,
    NEEDS_BUFFER,
    NEVER,
    NO_STEP,
    NOBODY,
    OUT_OF_TIME,
    RESTART,
    RESTARTING,
    RUNNING,
    SAVING,
    STEP_FAILED,
    STEPPING,
    STOPPED,
    TOO_MANY_FAULTS,
    TRAINING,
    UNIT_OWNED,
    WAITING,
    Array,
    History,
    Record,
    State,
    compilable,
)
from google_mini.simulator.kernel.policies import end_repaired_detours, strike, try_restart
from google_mini.simulator.kernel.training import spend, stop_training, train

_HOPELESS_GOODPUT = 0.01
_DOUBT = 9


@compilable
def run_replicas(state: State, history: History, first: int, outcomes: Array, cancelled: Array) -> int:
    """Fill `outcomes` from replica `first` on. Returns how many it did; if not all, `job.needs` says why."""
    job = state.job[0]
    for index in range(len(outcomes)):
        _start_job(state)
        start_history(history, first + index)
        _run_replica(state, history, cancelled)
        if job.needs:
            return index
        _record(state.rules[0], job, outcomes[index])
    return len(outcomes)


@compilable
def _start_job(state: State) -> None:
    rules = state.rules[0]
    state.job[0] = state.job[1]  # The job as it is at time zero.
    _aim_at_step_fault(state)
    for seat in range(len(state.seats)):
        number = seat
        if seat >= rules.job_units:
            pod, spare = divmod(seat - rules.job_units, rules.spares)
            number = rules.job_units + spare * rules.pods + pod
        state.seats[seat].unit, state.seats[seat].wiped = number, NOBODY
        unit = state.units[number]
        unit.down_until = unit.link_until = unit.abandoned_until = 0.0
        unit.seat, unit.suspected = seat, False
    for number in range(len(state.pods)):
        state.pods[number].switch_until, state.pods[number].cuts = 0.0, 0
        state.pods[number].first_suspect, state.pods[number].troubled = NOBODY, False
    for number in range(len(state.slices)):
        state.slices[number].stage = RUNNING


@compilable
def _run_replica(state: State, history: History, cancelled: Array) -> None:
    rules, job = state.rules[0], state.job[0]
    seen, count, index, reached = 0, 0, 0, BEFORE_START
    while True:
        if index == count:
            seen += count
            if seen >= rules.patience and _is_hopeless(rules, job, seen):
                job.ending = HOPELESS
            elif seen >= rules.max_faults:
                job.ending = TOO_MANY_FAULTS
            count, index = next_window(history), 0
            job.needs = CANCELLED if cancelled[0] else NEEDS_BUFFER if count < 0 else job.needs
            if job.needs or job.ending != OUT_OF_TIME:
                return
            if not count and history.window[0].soonest < rules.max_time:
                continue
        fault = history.faults[index]
        start = fault.start if count else NEVER
        if start > reached:
            reached = start
            _advance(state, min(start, rules.max_time))
            if job.phase == ENDED or job.needs or start >= rules.max_time:
                return
        if strike(state, fault.owned_by, fault.owner, fault.component, fault.takes_out, fault.end):
            _trace(state, HIT, job.now, job.done, fault.source, fault.component)
        index += 1


@compilable
def _is_hopeless(rules: Record, job: Record, seen: int) -> bool:
    """Whether the job has all but stalled, and at its pace so far would overrun `max_time`.

    The overrun must be tenfold at first, and less as more faults make the pace surer.
    """
    stalled = job.done * rules.step_time < _HOPELESS_GOODPUT * job.now
    overrun = 1 + _DOUBT * rules.patience / seen
    return bool(stalled and job.done * rules.max_time * overrun < rules.steps * job.now)


@compilable
def _advance(state: State, time: float) -> None:
    """Take the job up to `time`, before which no fault starts on the wall clock."""
    rules, job = state.rules[0], state.job[0]
    while job.phase != ENDED:
        if job.change_at <= job.now:
            if rules.policy == ELASTIC:
                tend_slices(state)
                job.wake = job.now
            else:
                end_repaired_detours(state)
        until, began, done = min(time, job.change_at), job.now, job.done
        moved_on = True
        if job.phase == TRAINING:
            event = train(rules, job, until)
            _trace(state, STEPPING, began, done, NOBODY, NOBODY)
            if event == COMPLETED:
                job.phase, job.ending = ENDED, FINISHED
            elif event == STEP_FAILED:
                _fail_step(state)
            elif event == CAN_GROW:
                job.phase, job.wake = STOPPED, job.now
            else:
                moved_on = False
        elif job.phase == RESTARTING:
            moved_on = _wait(state, RESTART, job.resume_at, until)
            if moved_on:
                job.phase = TRAINING
                job.epoch += job.rolled_back  # Restoring makes every copy in memory anew.
                job.rolled_back = False
        else:
            moved_on = _wait(state, DETECTING, job.detected_at, until) and _wait(
                state, WAITING, job.wake, until
            )
            if moved_on and job.change_at > job.now:
                try_restart(state)
        if not moved_on and job.change_at > time:
            return


@compilable
def _wait(state: State, activity: int, end: float, until: float) -> bool:
    job = state.job[0]
    if end > job.now:
        began = job.now
        spend(job, activity, min(end, until))
        _trace(state, activity, began, job.done, NOBODY, NOBODY)
    return end <= until


@compilable
def _aim_at_step_fault(state: State) -> None:
    job = state.job[0]
    has_more = job.step_faults < len(state.step_faults)
    job.fault_step = state.step_faults[job.step_faults].step if has_more else NO_STEP


@compilable
def _fail_step(state: State) -> None:
    """Faults rolled by step visit the job's units in turn, and take another link each time."""
    rules, job = state.rules[0], state.job[0]
    port, seat = divmod(job.step_faults, rules.job_units)
    end = job.now + state.step_faults[job.step_faults].repair
    job.step_faults += 1
    _aim_at_step_fault(state)
    owner = state.seats[seat].unit if rules.step_owned_by == UNIT_OWNED else seat % rules.step_owners
    if rules.step_owned_by != UNIT_OWNED:
        port = (job.step_faults - 1) // rules.step_owners
    if strike(state, rules.step_owned_by, owner, port, rules.step_takes_out, end):
        _trace(state, HIT, job.now, job.done, rules.step_source, NOBODY)


@compilable
def _trace(state: State, activity: int, began: float, done: int, source: int, component: int) -> None:
    if len(state.trace):
        _append_event(state.trace, state.job[0], activity, began, done, source, component)


@compilable
def _append_event(
    trace: Array, job: Record, activity: int, began: float, done: int, source: int, component: int
) -> None:
    if job.traced == len(trace) or (activity != HIT and began == job.now):
        return
    last = trace[max(job.traced - 1, 0)]
    if not (job.traced and activity != HIT and last.activity == activity and last.slowdown == job.pace):
        last = trace[job.traced]
        job.traced += 1
        last.activity, last.start_s, last.first_step, last.slowdown = activity, began, done, job.pace
        last.source, last.component = source, component
    last.end_s, last.last_step = job.now, job.done


@compilable
def _record(rules: Record, job: Record, outcome: Record) -> None:
    stop_training(rules, job)
    outcome.ending, outcome.wall_s, outcome.steps = job.ending, job.now, job.done
    outcome.useful_s, outcome.slowdown_s, outcome.lost_s = job.done * rules.step_time, job.extra, job.lost
    outcome.checkpoint_s, outcome.detect_s = job.spent[SAVING], job.spent[DETECTING]
    outcome.waiting_s, outcome.restart_s = job.spent[WAITING], job.spent[RESTART]
    outcome.hits, outcome.interruptions, outcome.lost_steps = job.hits, job.interruptions, job.lost_steps
    outcome.fleet_idle_chip_s, outcome.final_slowdown = job.idle * rules.chips_per_unit, job.pace
