"""Parameter counts, step times and the cost of a switch that is down."""

from google_mini.hardware import parse_slice
from google_mini.validation.published_runs import PublishedRun, published_runs
from google_mini.validation.row import NSDI, Row
from google_mini.workload import JobSettings, Parallelism, build_workload, load_model
from google_mini.workload.build import PUBLISHED_SLOWDOWNS

STEP_TOLERANCE = 0.2

_EXACT_COUNTS = {
    "llama3.1-8b": 8_030_261_248,
    "llama3.1-70b": 70_553_706_496,
    "llama3.1-405b": 405_853_388_800,
    "mixtral-8x7b": 46_702_792_704,
}
_ROUNDED_COUNTS = {
    "deepseek-v3": 671.03e9,
    "qwen3-235b-a22b": 235.09e9,
    "gpt-oss-120b": 116.83e9,
    "gpt3-175b": 174.77e9,
}
_ACTIVE_COUNTS = {
    "mixtral-8x7b": 12.88e9,
    "deepseek-v3": 37.55e9,
    "qwen3-235b-a22b": 22.19e9,
    "gpt-oss-120b": 5.71e9,
}
_MISSES = {
    "gpt-oss-120b": "probably its narrow heads and experts, which fill the matrix units worse than the "
    "fitted models' do; the model has no term for that"
}


def rows() -> list[Row]:
    return [*parameter_rows(), *map(step_time_row, published_runs()), *penalty_rows()]


def parameter_rows() -> list[Row]:
    tables = (
        (_EXACT_COUNTS, "parameters", 0.0),
        (_ROUNDED_COUNTS, "parameters", 0.005),
        (_ACTIVE_COUNTS, "active_parameters", 0.005),
    )
    return [
        Row(
            f"{name}: {kind.replace('_', ' ')}",
            published,
            getattr(load_model(name)[0], kind),
            "parameters",
            tolerance,
            "the model's published configuration",
        )
        for counts, kind, tolerance in tables
        for name, published in counts.items()
    ]


def step_time_row(run: PublishedRun) -> Row:
    return Row(
        f"Step of {run.name}",
        run.step_time_s,
        run.predict().step_time_s,
        "s",
        STEP_TOLERANCE,
        run.source,
        calibrated=run.fitted,
        miss=_MISSES.get(run.model.name, ""),
    )


def penalty_rows() -> list[Row]:
    return [
        _penalty_row("v4-8x16x16", 4),
        _penalty_row(
            "v4-8x8x16",
            8,
            miss="tensor parallelism fills the ring that the switch cuts, which halves its bandwidth, "
            "and little of that traffic can be hidden",
        ),
    ]


def _penalty_row(slice: str, tensor: int, miss: str = "") -> Row:
    job = JobSettings(
        model="llama3.1-70b", global_batch=512, sequence_length=8192, parallelism=Parallelism(tensor=tensor)
    )
    return Row.in_range(
        f"Worst switch's slowdown of llama3.1-70b on {slice}, tensor {tensor}",
        PUBLISHED_SLOWDOWNS,
        max(build_workload(job, parse_slice(slice)).switch_slowdowns().values()),
        "share",
        NSDI,
        miss=miss,
    )
