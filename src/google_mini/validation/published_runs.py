"""Training runs whose speed has been published, as scenarios, each with the nearest of our settings."""

from dataclasses import dataclass
from typing import Any

from google_mini.hardware import Slice, parse_slice
from google_mini.workload import JobSettings, Model, Workload, build_workload, load_model
from google_mini.workload.operations import model_flops

RECIPES = "AI-Hypercomputer/tpu-recipes"
UNSTATED = f"{RECIPES}; sharding and recomputation are our defaults"
MAXTEXT = "MaxText's tables; non-causal attention presumed"
PALM = "PaLM paper; step time from its 46.2% MFU"
LLAMA = "Llama 3 paper, Table 4; causal attention presumed"


@dataclass(frozen=True)
class PublishedRun:
    """`fitted` runs set the catalogue's efficiencies; the others only test them."""

    slice: Slice
    slices: int
    job: JobSettings
    step_time_s: float
    source: str
    fitted: bool

    @property
    def model(self) -> Model:
        return load_model(self.job.model or "")[0]

    @property
    def name(self) -> str:
        system = f"{self.slices} × " * (self.slices > 1) + self.slice.name
        return f"{self.model.name} on {system}, {self.job.global_batch:,} × {self.job.sequence_length:,}"

    def predict(self) -> Workload:
        return build_workload(self.job, self.slice, self.slices)


def _timed(
    model: str,
    slice: str,
    batch: tuple[int, int],
    step_time_s: float,
    remat: str | None,
    *,
    slices: int = 1,
    fitted: bool = True,
    source: str = RECIPES,
    **settings: Any,
) -> PublishedRun:
    keys = {"model": model, "global_batch": batch[0], "sequence_length": batch[1], "remat": remat, **settings}
    return PublishedRun(
        parse_slice(slice), slices, JobSettings.model_validate(keys), step_time_s, source, fitted
    )


def _seconds(
    slice: Slice, model: Model, tokens_per_chip: float, length: int, mfu: float, *, causal: bool
) -> float:
    return tokens_per_chip * model_flops(model, length, causal=causal) / (mfu * slice.hardware.peak_flops)


def _maxtext(
    model: Model,
    slice: str,
    per_chip: int,
    settings: dict[str, Any],
    fitted: dict[int, float],
    held_out: dict[int, float] | None = None,
) -> list[PublishedRun]:
    """One of MaxText's configurations, with its MFU in per cent for each number of slices."""
    chips = parse_slice(slice)
    return [
        PublishedRun(
            chips,
            slices,
            JobSettings(
                model=model, global_batch=per_chip * chips.chips * slices, sequence_length=2048, **settings
            ),
            _seconds(chips, model, per_chip * 2048, 2048, mfu / 100, causal=False),
            MAXTEXT,
            slices in fitted,
        )
        for slices, mfu in sorted((fitted | (held_out or {})).items())
    ]


def _shape(name: str, width: int, heads: int, mlp_width: int, layers: int, head_size: int = 128) -> Model:
    return Model(
        name=name,
        layers=layers,
        width=width,
        heads=heads,
        head_size=head_size,
        mlp_width=mlp_width,
        vocabulary=32_000,
    )


def _llama_on_h100(gpus: int, batch: tuple[int, int], context: int, flops_per_gpu: float) -> PublishedRun:
    model, slice = load_model("llama3.1-405b")[0], parse_slice(f"h100-roce-{gpus}")
    mfu = flops_per_gpu / slice.hardware.peak_flops
    seconds = _seconds(slice, model, batch[0] * batch[1] / gpus, batch[1], mfu, causal=True)
    parallelism = {"tensor": 8, "context": context, "pipeline": 16}
    return _timed(model.name, slice.name, batch, seconds, "minimal", source=LLAMA, parallelism=parallelism)


def _sharded(tensor: int, remat: str, **more: Any) -> dict[str, Any]:
    return {"parallelism": {"tensor": tensor}, "remat": remat, **more}


def published_runs() -> list[PublishedRun]:
    b16, b32 = _shape("16B", 4096, 64, 28672, 32), _shape("32B", 8192, 64, 28672, 32)
    b64, b128 = _shape("64B", 8192, 64, 28672, 64), _shape("128B", 8192, 128, 57344, 64)
    b256, b512 = _shape("256B", 16384, 128, 57344, 64), _shape("512B", 16384, 128, 57344, 128)
    b1024 = _shape("1024B", 16384, 256, 114688, 128)
    b22, b52 = _shape("22B", 6144, 24, 24576, 48, 256), _shape("52B", 12288, 32, 49152, 32, 256)
    full = {"remat": "full"}
    return [
        _timed("llama3.1-8b", "v6e-8", (24, 8192), 3.443, "qkv", offload=True),
        _timed("llama3.1-8b", "v6e-256", (1024, 8192), 4.546, "qkv", offload=True),
        _timed("llama3.1-70b", "v6e-32", (64, 8192), 17.790, "qkv", offload=True, weight_dtype="bfloat16"),
        _timed("llama3.1-70b", "v6e-256", (1280, 8192), 42.656, "qkv", offload=True),
        _timed(
            "llama3.1-405b",
            "v6e-256",
            (512, 8192),
            54.803,
            "full",
            offload=True,
            slices=2,
            across_slices={"fsdp": 2},
        ),
        _timed("mixtral-8x7b", "v6e-256", (3072, 4096), 13.484, "qkv", offload=True),
        _timed("llama3.1-70b", "tpu7x-4x4x4", (256, 8192), 12.20, "qkv"),
        _timed("llama3.1-70b", "tpu7x-4x8x8", (1024, 8192), 12.48, "qkv", fitted=False),
        _timed("llama3.1-70b", "tpu7x-4x8x8", (64, 131072), 34.02, "qkv", parallelism={"context": 8}),
        _timed("llama3.1-405b", "tpu7x-4x8x8", (1536, 8192), 97.84, "full", offload=True, fitted=False),
        _timed("deepseek-v3", "tpu7x-4x4x8", (2048, 4096), 27.02, "full", offload=True),
        _timed("qwen3-235b-a22b", "tpu7x-4x8x8", (8192, 4096), 30.91, "full", offload=True, fitted=False),
        _timed(
            "gpt-oss-120b",
            "tpu7x-4x4x4",
            (1280, 8192),
            14.86,
            "full",
            offload=True,
            fitted=False,
            parallelism={"data": 2},
        ),
        _timed(
            "palm-540b",
            "v4-6144",
            (2048, 2048),
            17.6,
            "full",
            slices=2,
            source=PALM,
            parallelism={"tensor": 12},
        ),
        _timed("llama3.1-405b", "v5p-1024", (1024, 8192), 131.474, None, source=UNSTATED),
        _timed("deepseek-v3", "v5p-1024", (6144, 4096), 90.668, None, source=UNSTATED, fitted=False),
        *_maxtext(b22, "v4-128", 13, full, {1: 56.7}, {8: 53.2}),
        *_maxtext(b52, "v4-384", 7, full, {}, {1: 56.0}),
        *_maxtext(b16, "v5e-256", 6, full, {1: 61.10, 32: 54.65}, {4: 59.14}),
        *_maxtext(b32, "v5e-256", 4, full, {1: 66.86, 2: 64.81, 32: 60.40}, {8: 63.67}),
        *_maxtext(b64, "v5e-256", 2, full, {}, {1: 59.90, 32: 50.18}),
        *_maxtext(b128, "v5e-256", 1, _sharded(16, "qkv", offload=True), {1: 56.06, 32: 46.25}, {8: 52.93}),
        *_maxtext(b32, "v5p-128", 6, _sharded(4, "minimal"), {1: 71.47, 2: 69.43}),
        *_maxtext(b64, "v5p-128", 4, _sharded(4, "minimal"), {}, {1: 70.31}),
        *_maxtext(b128, "v5p-256", 1, _sharded(8, "minimal"), {}, {1: 68.68}),
        *_maxtext(b256, "v5p-1024", 1, _sharded(8, "minimal"), {}, {1: 67.09}),
        *_maxtext(b512, "v5p-1024", 2, _sharded(8, "full"), {1: 63.99, 2: 61.45}),
        *_maxtext(b1024, "v5p-4096", 2, _sharded(16, "full"), {1: 64.80, 2: 60.83}),
        _llama_on_h100(8192, (2048, 8192), 1, 430e12),
        _llama_on_h100(16384, (2048, 8192), 1, 400e12),
        _llama_on_h100(16384, (128, 131072), 16, 380e12),
    ]
