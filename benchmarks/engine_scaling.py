"""How the engine's time and memory grow with steps, chips and replicas."""

import time

from isolated import isolated, peak_megabytes

from google_mini import JobConfig, TrainingSimulator

ROUNDS = 3
MONTH_S = 30 * 86_400
POD = {
    "system.slice": "tpu7x-16x16x32",
    "system.spares": 16,
    "checkpoint.every": "5 min",
    "job.max_time": "30 d",
}
PODS = 123


def nanoseconds_per_fault(changes: dict, policy: str, replicas: int) -> float:
    """CPU time of a whole `run`, setting up included, for each fault of the job or its spares."""
    simulator = TrainingSimulator(JobConfig.load("v4-pod", changes))
    faults = sum(len(simulator.faults(replica=n, until_s=MONTH_S)) for n in range(40)) / 40
    times = []
    for _ in range(ROUNDS):
        began = time.process_time()
        simulator.run(replicas, policies=policy, workers=1)
        times.append(time.process_time() - began)
    return min(times) / (faults * replicas) * 1e9


def steps_against_faults() -> None:
    print("The same month of v4-pod in ever shorter steps, saved every 450 steps (reconfigure):")
    times = {}
    for steps in (10**4, 10**7, 10**10):
        changes = {"job.steps": steps, "job.step_time": f"{MONTH_S / steps} s"}
        changes["checkpoint"] = {"every": 450, "save": 0, "upload": 0}
        times[steps] = nanoseconds_per_fault(changes, "reconfigure", 50_000)
        print(f"  {steps:>14,} steps: {times[steps]:4.0f} ns a fault, {times[steps] / times[10**4]:.2f}×")


def a_million_chips() -> None:
    print(f"30 days of one tpu7x pod (8,192 chips) against {PODS} ({PODS * 8192:,} chips), in ns a fault:")
    for policy in ("naive", "reconfigure", "reroute", "elastic"):
        one = nanoseconds_per_fault(POD, policy, 300 * PODS)
        many = nanoseconds_per_fault({**POD, "system.slices": PODS}, policy, 300)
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
