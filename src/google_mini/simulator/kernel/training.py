"""Steps and checkpoints between two faults, by arithmetic rather than one by one.

`job.done` steps are complete and `job.part` of the next. `job.extra` is what the complete ones took beyond
the healthy step time, and every checkpoint remembers its own, so that a rollback can take it back.
"""

from google_mini.simulator.kernel.layout import (
    CAN_GROW,
    COMPLETED,
    MEMORY_SAVE,
    NO_SAVE,
    REACHED_TIME,
    SAVING,
    STEP_FAILED,
    STEPPING,
    STORAGE_SAVE,
    Record,
    compilable,
)

# In steps: rounding must not leave a step all but finished, or barely begun.
_ROUNDING = 1e-9


@compilable
def spend(job: Record, account: int, until: float) -> None:
    """Move the clock, and charge the time to one account."""
    job.spent[account] += until - job.now
    job.now = until


@compilable
def train(rules: Record, job: Record, until: float) -> int:
    """Train up to the time `until`, or to an earlier event. Returns which."""
    while True:
        if job.due == STORAGE_SAVE:
            if not (_await_upload(job, until) and _pause(job, rules.save, until)):
                return REACHED_TIME
            _saved_to_storage(rules, job)
            _skip_storage_periods(rules, job, until)
        elif job.due == MEMORY_SAVE:
            if not _pause(job, rules.memory_save, until):
                return REACHED_TIME
            _skip_memory_periods(rules, job, until)
            _saved_to_memory(rules, job)
        elif job.done == rules.steps:
            return COMPLETED if _await_upload(job, until) else REACHED_TIME
        elif job.ready and job.part == 0:
            return CAN_GROW
        else:
            target = min(job.next_save, job.next_memory_save)
            steps = float(1 if job.ready else target - job.done)
            to_failure = float(job.fault_step + 1 - job.done)
            if not _run_steps(rules, job, min(steps, to_failure), to_failure <= steps, until):
                return REACHED_TIME
            if to_failure <= steps:
                return STEP_FAILED
            if job.done == target:
                job.due = STORAGE_SAVE if target == job.next_save else MEMORY_SAVE


@compilable
def _run_steps(rules: Record, job: Record, steps: float, last_fails: bool, until: float) -> bool:
    """Run towards the end of that many steps, the one in flight included. Returns whether they all ran."""
    delay = rules.step_time * job.pace
    reach = job.part + (until - job.now) / (rules.step_time + delay)
    arrived = reach + _ROUNDING >= steps
    if arrived:
        spend(job, STEPPING, min(job.now + (steps - job.part) * (rules.step_time + delay), until))
        whole, part = (int(steps) - 1, 1.0) if last_fails else (int(steps), 0.0)
    else:
        spend(job, STEPPING, until)
        whole = int(reach + _ROUNDING)
        part = reach - whole if reach - whole > _ROUNDING else 0.0
    if whole:
        job.done += whole
        job.extra += job.part_extra + (whole - job.part) * delay
        job.part_extra = part * delay
    else:
        job.part_extra += (part - job.part) * delay
    job.part = part
    return bool(arrived)


@compilable
def _await_upload(job: Record, until: float) -> bool:
    if job.upload_at > job.now:
        spend(job, SAVING, min(job.upload_at, until))
    return bool(job.upload_at <= until)


@compilable
def _pause(job: Record, length: float, until: float) -> bool:
    end = job.now + max(length - job.paused, 0.0)
    job.paused = job.paused + until - job.now if end > until else 0.0
    spend(job, SAVING, min(end, until))
    return bool(end <= until)


@compilable
def _saved_to_memory(rules: Record, job: Record) -> None:
    job.due = NO_SAVE
    job.memory_step, job.memory_extra = job.done, job.extra
    job.has_memory = rules.copies > 0
    job.epoch += 1
    job.next_memory_save = job.done + rules.memory_every


@compilable
def _saved_to_storage(rules: Record, job: Record) -> None:
    """A save to storage passes through host memory, so it renews that tier too."""
    job.durable_step, job.durable_extra = job.upload_step, job.upload_extra
    job.upload_step, job.upload_extra, job.upload_at = job.done, job.extra, job.now + rules.upload
    job.next_save = min(job.done + rules.every, rules.steps)
    _saved_to_memory(rules, job)


@compilable
def _leap(rules: Record, job: Record, steps: int, saving: float, until: float) -> None:
    delay = rules.step_time * job.pace
    job.done += steps
    job.extra += steps * delay
    spend(job, STEPPING, min(job.now + steps * (rules.step_time + delay), until))
    spend(job, SAVING, min(job.now + saving, until))


@compilable
def _skip_storage_periods(rules: Record, job: Record, until: float) -> None:
    """From the end of one save to the end of the last that fits."""
    delay = rules.every * rules.step_time * job.pace
    stepping = rules.every * rules.step_time + delay
    between = (rules.every - 1) // rules.memory_every * rules.memory_save if rules.copies else 0.0
    saving = max(between, rules.upload - stepping) + rules.save
    steps_left = min(rules.steps, job.fault_step) - job.done
    periods = int(min((until - job.now) / (stepping + saving), steps_left / rules.every))
    if periods and not job.ready:
        _leap(rules, job, periods * rules.every, periods * saving, until)
        job.upload_step, job.upload_extra = job.done - rules.every, job.upload_extra + (periods - 1) * delay
        _saved_to_storage(rules, job)


@compilable
def _skip_memory_periods(rules: Record, job: Record, until: float) -> None:
    period = rules.memory_every * rules.step_time * (1 + job.pace) + rules.memory_save
    steps_left = min(job.next_save - 1, job.fault_step) - job.done
    periods = int(min((until - job.now) / period, steps_left / rules.memory_every))
    if periods and not job.ready:
        _leap(rules, job, periods * rules.memory_every, periods * rules.memory_save, until)


@compilable
def stop_training(rules: Record, job: Record) -> None:
    """Throw away the step or the save in flight."""
    job.lost += job.part * rules.step_time + job.part_extra
    job.lost_steps += job.part > 0
    job.part = job.part_extra = job.paused = 0.0


@compilable
def roll_back(rules: Record, job: Record) -> None:
    """Return to the latest checkpoint that can be restored."""
    if job.upload_at <= job.now:
        job.durable_step, job.durable_extra = job.upload_step, job.upload_extra
    job.upload_step, job.upload_extra, job.upload_at = job.durable_step, job.durable_extra, 0.0
    step, extra = job.durable_step, job.durable_extra
    job.restore, job.due = rules.restore, NO_SAVE
    job.next_save = min(step + rules.every, rules.steps)
    if job.has_memory:
        step, extra, job.restore = job.memory_step, job.memory_extra, rules.memory_restore
        if step >= job.next_save > job.durable_step:
            job.next_save = min(-(-step // rules.every) * rules.every, rules.steps)
            job.due = STORAGE_SAVE if step == job.next_save else NO_SAVE
    job.next_memory_save = step + rules.memory_every
    job.lost += (job.done - step) * rules.step_time + (job.extra - extra)
    job.lost_steps += job.done - step
    job.done, job.extra = step, extra
    job.rolled_back = True
