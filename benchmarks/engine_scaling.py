"""How the engine's time and memory grow with steps, chips and replicas."""

import math
import time

from isolated import isolated, peak_megabytes

from google_mini import JobConfig, TrainingSimulator

ROUNDS = 5
MONTH_S = 30 * 86_400
POD = {
    "system.slice": "tpu7x-16x16x32",
    "system.spares": 16,
    "checkpoint.every": "5 min",
    "job.max_time": "30 d",
}
PODS = 123


def nanoseconds_per_fault(cases: list[tuple[dict, int]], policy: str) -> list[float]:
    """For each (changes, replicas), the least CPU time of a whole `run` per fault, spares' included.

    The cases take turns, so that a busy spell on the machine slows them all.
    """
    simulators = [TrainingSimulator(JobConfig.load("v4-pod", changes)) for changes, _ in cases]
    faults = [
        replicas * sum(len(simulator.faults(replica=n, until_s=MONTH_S)) for n in range(40)) / 40
        for simulator, (_, replicas) in zip(simulators, cases, strict=True)
    ]
    least = [math.inf] * len(cases)
    for _ in range(ROUNDS):
        for case, (_, replicas) in enumerate(cases):
            began = time.process_time()
            simulators[case].run(replicas, policies=policy, workers=1)
            least[case] = min(least[case], (time.process_time() - began) / faults[case] * 1e9)
    return least


def steps_against_faults() -> None:
    print("The same month of v4-pod in ever shorter steps, saved every 450 steps (reconfigure):")
    counts, saves = (10**4, 10**7, 10**10), {"every": 450, "save": 0, "upload": 0}
    jobs = [{"job.steps": n, "job.step_time": f"{MONTH_S / n} s", "checkpoint": saves} for n in counts]
    times = nanoseconds_per_fault([(job, 50_000) for job in jobs], "reconfigure")
    for steps, each in zip(counts, times, strict=True):
        print(f"  {steps:>14,} steps: {each:4.0f} ns a fault, {each / times[0]:.2f}×")


def a_million_chips() -> None:
    print(f"30 days of one tpu7x pod (8,192 chips) against {PODS} ({PODS * 8192:,} chips), in ns a fault:")
    for policy in ("naive", "reconfigure", "reroute", "elastic"):
        one, many = nanoseconds_per_fault([(POD, 300 * PODS), ({**POD, "system.slices": PODS}, 300)], policy)
        print(f"  {policy:12}{one:5.0f} {many:5.0f}  {many / one:.2f}×", flush=True)


def memory_of(changes: dict, replicas: int) -> tuple[float, float]:
    began = time.perf_counter()
    TrainingSimulator(JobConfig.load("v4-pod", changes)).run(replicas).to_dict()
    return peak_megabytes(), time.perf_counter() - began


def main() -> None:
    isolated(memory_of, {}, 1)  # Compile first, if need be.
    print("Every policy, on all cores:")
    for label, changes, replicas in (
        ("100,000 replicas of v4-pod", {}, 100_000),
        ("1,000 replicas of a million chips", {**POD, "system.slices": PODS}, 1000),
    ):
        megabytes, seconds = isolated(memory_of, changes, replicas)
        print(f"  {label}: {seconds:.1f} s, {megabytes:.0f} MB at the peak", flush=True)
    steps_against_faults()
    a_million_chips()


if __name__ == "__main__":
    main()
