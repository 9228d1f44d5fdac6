from google_mini.cli import options
from google_mini.cli.output import print_json, print_warnings, progress_bar, show
from google_mini.inputs.overrides import parse_overrides


def run(
    scenario: options.Scenario,
    policies: options.Policies = None,
    replicas: options.Replicas = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Goodput, finish time and cost under each recovery policy."""
    from google_mini.config import JobConfig

    config = JobConfig.load(scenario, parse_overrides(assignments))

    from google_mini.report.simulation import render
    from google_mini.simulator.training_simulator import TrainingSimulator

    with progress_bar("Simulating") as progress:
        result = TrainingSimulator(config).run(
            replicas, seed, policies=policies, workers=workers, progress=progress
        )
    print_warnings(result.warnings)
    if as_json:
        print_json(result.to_dict())
    else:
        show(render(result))
