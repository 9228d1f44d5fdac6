"""The rules of a run, one step at a time in exact fractions. It shares no code with the engine."""

from collections import Counter, namedtuple
from dataclasses import dataclass
from fractions import Fraction

# kind is "cube", "link", "slice" or "crash" for a cube, "switch" for a pod, or "job".
Fault = namedtuple("Fault", "start end kind place port")


@dataclass
class Case:
    steps: int
    step_time: int
    every: int
    save: int
    upload: int
    restore: int
    detect: int
    downtime: dict
    max_time: int
    cubes_per_slice: int = 2
    slices: int = 1
    pods: int = 1
    spares: int | str = 0
    penalty: Fraction = Fraction(0)
    rollback: bool = True
    until: str = "restart"
    min_slices: int = 1
    memory: dict | None = None


class Model:
    def __init__(self, case, policy, faults):
        self.case, self.policy = case, policy
        self.coming = sorted(faults, key=lambda fault: fault.start)
        self.open = []
        self.now = Fraction(0)
        self.held = list(range(case.slices * case.cubes_per_slice))
        spares = 0 if case.spares == "unlimited" else case.spares
        self.spares = [
            {len(self.held) + j * case.pods + pod for j in range(spares)} for pod in range(case.pods)
        ]
        self.abandoned = set()
        self.ledger, self.counts = Counter(), Counter()
        self.kept = []  # How long each kept step took.
        self.progress = self.in_flight = Fraction(0)
        self.restorable, self.uploading, self.saved = 0, None, 0
        self.in_memory, self.memory_saved, self.wiped = None, 0, set()
        self.doing, self.ends = "train", None
        self.detected = self.must_restore = None
        self.only_cuts, self.detours = False, set()
        self.away = {}  # slice -> (stage, when it may move on)

    def run(self):
        while True:
            self.open = [fault for fault in self.open if fault.end > self.now]
            self.abandoned = {cube for cube in self.abandoned if self.faulty(cube)}
            while self.act():
                pass
            if self.doing == "done" or self.now >= self.case.max_time:
                return self.outcome()
            if self.coming and self.coming[0].start == self.now:
                while self.coming and self.coming[0].start == self.now:
                    self.strike(self.coming.pop(0))
            else:
                self.pass_time()

    def outcome(self):
        self.drop_step()
        useful = len(self.kept) * self.case.step_time
        self.ledger.update(useful=useful, slowdown=sum(self.kept) - useful)
        lines = ("useful", "slowdown", "checkpoint", "lost", "detect", "waiting", "restart")
        return {
            "finished": self.doing == "done",
            "stopped_s": self.now,
            **{f"{line}_s": self.ledger[line] for line in lines},
            **{
                name: self.counts[name]
                for name in ("hits", "interruptions", "lost_steps", "fleet_idle_chip_s")
            },
        }

    def step_length(self):
        running = self.case.slices - len(self.away)
        return self.case.step_time * (1 + self.case.penalty * len(self.detours)) * self.case.slices / running

    def pass_time(self):
        moments = [self.case.max_time, self.ends, self.detected, self.uploading and self.uploading[1]]
        moments += [fault.end for fault in self.open] + [fault.start for fault in self.coming[:1]]
        moments += [when for _, when in self.away.values()]
        if self.doing == "step":
            moments.append(self.now + (1 - self.progress) * self.step_length())
        elapsed = min(moment for moment in moments if moment and moment > self.now) - self.now
        if self.doing == "step":
            self.progress += elapsed / self.step_length()
            self.in_flight += elapsed
        elif self.doing == "stopped":
            self.ledger["detect" if self.detected and self.now < self.detected else "waiting"] += elapsed
        else:
            self.ledger["restart" if self.doing == "restart" else "checkpoint"] += elapsed
        self.now += elapsed

    def act(self):
        """Do one thing that is due now, and say whether there was one."""
        case = self.case
        if self.uploading and self.uploading[1] <= self.now:
            self.restorable, self.uploading = self.uploading[0], None
        if case.until == "repair":
            self.detours &= self.cuts()
        if self.doing == "done":
            return False
        if self.tend_slices():
            return True
        if self.doing == "step" and self.progress == 1:
            self.kept.append(self.in_flight)
            self.progress = self.in_flight = Fraction(0)
        elif self.doing in ("save", "memory") and self.ends == self.now:
            if self.doing == "save":
                self.saved, self.uploading = len(self.kept), (len(self.kept), self.now + case.upload)
            self.memory_saved, self.wiped = len(self.kept), set()
            self.in_memory = len(self.kept) if case.memory else None
        elif self.doing == "restart" and self.ends == self.now:
            if self.must_restore is not None:
                self.must_restore, self.wiped = None, set()
        elif self.doing == "stopped":
            return (self.detected or 0) <= self.now and self.restart()
        elif self.doing == "train":
            return self.choose()
        else:
            return False
        self.doing, self.ends = "train", None
        return True

    def choose(self):
        case, done = self.case, len(self.kept)
        if (done % case.every == 0 or done == case.steps) and done > self.saved:
            if not self.uploading:
                self.doing, self.ends = "save", self.now + case.save
        elif done == case.steps:
            self.doing = "train" if self.uploading else "done"
        elif case.memory and done % case.every % case.memory["every"] == 0 and done > self.memory_saved:
            self.doing, self.ends = "memory", self.now + case.memory["save"]
        else:
            self.doing = "stopped" if any(stage == "ready" for stage, _ in self.away.values()) else "step"
        return self.doing != "train"

    def seats(self, number):
        return range(number * self.case.cubes_per_slice, (number + 1) * self.case.cubes_per_slice)

    def faulty(self, cube, kinds=("cube", "link")):
        return any(fault.place == cube and fault.kind in kinds for fault in self.open)

    def repaired_at(self, cube):
        return max([self.now, *(f.end for f in self.open if f.place == cube and f.kind in ("cube", "link"))])

    def cuts(self):
        return {
            fault[2:]
            for fault in self.open
            if fault.kind == "switch" or (fault.kind == "link" and fault.place in self.held)
        }

    def strike(self, fault):
        case = self.case
        seat = self.held.index(fault.place) if fault.kind != "switch" and fault.place in self.held else None
        struck = [] if seat is None else [seat // case.cubes_per_slice]
        if fault.kind == "switch":
            struck = [number for number in range(case.slices) if number % case.pods == fault.place]
        if fault.place in self.abandoned and seat is None and fault.kind in ("cube", "link", "slice"):
            self.counts["fleet_idle_chip_s"] += 64 * max(fault.end - self.repaired_at(fault.place), 0)
        if fault.kind in ("cube", "slice"):
            seats = [] if seat is None else self.seats(struck[0]) if fault.kind == "slice" else [seat]
            cubes = [self.held[each] for each in seats] or [fault.place]
            self.open += [fault._replace(kind="cube", place=cube) for cube in cubes]
            self.wipe(seats)
        elif fault.kind in ("link", "switch"):
            self.open.append(fault)

        was_running = [number for number in struck if number not in self.away]
        if self.policy == "elastic":
            self.away.update(dict.fromkeys(struck, ("broken", self.now + case.detect)))
        if was_running or fault.kind == "job":
            self.hit(fault)

    def wipe(self, seats):
        self.wiped.update(seats)
        if self.case.memory:
            stride = self.case.cubes_per_slice if self.case.slices > 1 else 1
            for share in range(len(self.held)):
                holders = {(share + k * stride) % len(self.held) for k in range(self.case.memory["copies"])}
                if holders <= self.wiped:
                    self.in_memory = None

    def drop_step(self):
        self.ledger["lost"] += self.in_flight
        self.counts["lost_steps"] += self.progress > 0
        self.progress = self.in_flight = Fraction(0)

    def hit(self, fault):
        self.counts["hits"] += 1
        if self.doing not in ("stopped", "restart"):
            self.counts["interruptions"] += 1
            self.only_cuts = True
        self.only_cuts = self.only_cuts and fault.kind in ("link", "switch")
        self.drop_step()
        self.doing, self.ends, self.detected = "stopped", None, self.now + self.case.detect
        none_left = len(self.away) == self.case.slices
        if none_left and self.case.slices > 1:
            self.in_memory = None
        if self.policy == "elastic":
            keeps_state = not none_left and fault.kind != "job"
        else:
            keeps_state = self.policy == "reroute" and self.only_cuts and not self.case.rollback
        if self.must_restore is not None or not keeps_state:
            step = self.restorable if self.in_memory is None else self.in_memory
            self.must_restore = self.case.restore if self.in_memory is None else self.case.memory["restore"]
            self.ledger["lost"] += sum(self.kept[step:])
            self.counts["lost_steps"] += len(self.kept) - step
            del self.kept[step:]
            self.uploading, self.saved, self.memory_saved = None, self.restorable, step

    def get_hardware(self, slices):
        """Swap in spares and return True, if all these slices can be made whole."""
        kinds = ("cube",) if self.policy == "reroute" else ("cube", "link")
        swaps = []
        for pod in {number % self.case.pods for number in slices}:
            if self.policy != "reroute" and self.faulty(pod, ("switch",)):
                return False
            seats = [seat for n in slices if n % self.case.pods == pod for seat in self.seats(n)]
            seats = [seat for seat in seats if self.faulty(self.held[seat], kinds)]
            healthy = sorted(cube for cube in self.spares[pod] if not self.faulty(cube))
            if self.case.spares == "unlimited":
                healthy = [self.held[seat] for seat in seats]
            if len(seats) > (0 if self.policy == "naive" else len(healthy)):
                return False
            swaps += [(pod, seat, spare) for seat, spare in zip(seats, healthy, strict=False)]
        for pod, seat, spare in swaps:
            cube = self.held[seat]
            self.counts["fleet_idle_chip_s"] += 64 * (self.repaired_at(cube) - self.now)
            if spare == cube:
                self.open = [fault for fault in self.open if fault.kind == "switch" or fault.place != cube]
            else:
                self.held[seat] = spare
                self.spares[pod] ^= {cube, spare}
                self.abandoned.add(cube)
        return True

    def tend_slices(self):
        for number, (stage, when) in sorted(self.away.items()):
            if stage == "booting" and when <= self.now:
                self.away[number] = ("ready", None)
                return True
            if stage == "broken" and when <= self.now and self.get_hardware([number]):
                self.away[number] = ("booting", self.now + self.case.downtime["reconfigure"])
                return True
        return False

    def restart(self):
        action = self.policy
        if self.policy == "elastic":
            action = "elastic" if self.must_restore is None else "reconfigure"
            joining = ("ready",) if action == "elastic" else ("ready", "booting")
            still_away = {number: state for number, state in self.away.items() if state[0] not in joining}
            if self.case.slices - len(still_away) < self.case.min_slices:
                return False
            self.away = still_away
        elif not self.get_hardware(range(self.case.slices)):
            return False
        if self.policy == "reroute":
            action = "reroute" if self.only_cuts else "reconfigure"
            self.detours = self.cuts() | (self.detours if self.must_restore is None else set())
        self.doing, self.ends = "restart", self.now + self.case.downtime[action] + (self.must_restore or 0)
        return True
