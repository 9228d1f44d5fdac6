"""The defaults that shape a step's time, with their sources."""

from google_mini.hardware import Slice, generation
from google_mini.inputs.settings import ASSUMPTION, Default
from google_mini.workload.estimate import StepEstimate
from google_mini.workload.settings import FILL, JobSettings
from google_mini.workload.sharding import filling_axis
from google_mini.workload.traffic import URGENT_AXES


def model_defaults(job: JobSettings, estimate: StepEstimate) -> list[Default]:
    """With a measured step time, the chips' efficiencies hardly matter and are left out."""
    step = estimate.step
    if job.step_time:
        return _choices(job, estimate) + _of_the_catalogue(step.slice, "overlap")
    matters = {
        "matmul_efficiency": True,
        "attention_efficiency": True,
        "expert_efficiency": step.model.experts is not None,
        "dispatch_efficiency": step.model.experts is not None,
        "overlap": True,
        "activation_overlap": any(axis in step.ways.used for axis in URGENT_AXES),
        "slice_jitter": step.slices > 1,
        "offload_bandwidth": step.offload,
        "host_memory": step.offload,
    }
    hardware = _of_the_catalogue(step.slice, *(key for key, in_force in matters.items() if in_force))
    return _choices(job, estimate) + hardware + network_defaults(step.slice, step.slices)


def network_defaults(slice: Slice, slices: int) -> list[Default]:
    beyond = ("dcn_bandwidth", "dcn_efficiency") if slices > 1 or slice.is_fat_tree else ()
    return _of_the_catalogue(slice, "link_efficiency", *beyond)


def _of_the_catalogue(slice: Slice, *keys: str) -> list[Default]:
    entry = generation(slice.generation)
    usual = entry.hardware()
    return [entry.entries[key] for key in keys if getattr(slice.hardware, key) == getattr(usual, key)]


def _choices(job: JobSettings, estimate: StepEstimate) -> list[Default]:
    step = estimate.step
    inside, across = step.sharding.inside, step.sharding.across
    best = "the fastest that fits HBM" if estimate.memory.fits else "the one that needs least HBM"
    defaults = []
    if job.parallelism is None:
        plain = inside.fsdp == step.slice.devices
        why = (
            "FSDP over the slice, as in MaxText"
            if plain
            else f"the batch is too small for FSDP alone; {best}"
        )
        defaults.append(Default("job.parallelism", str(inside), why))
    elif (
        filling_axis(job.parallelism, "fsdp")
        and FILL not in dict(job.parallelism).values()
        and inside.fsdp > 1
    ):
        defaults.append(Default("job.parallelism.fsdp", str(inside.fsdp), "fills the rest, as in MaxText"))
    if across.data > 1 and (job.across_slices is None or job.across_slices.data is None):
        defaults.append(Default("job.across_slices.data", str(across.data), "fills the rest, as in MaxText"))
    if job.remat is None:
        defaults.append(Default("job.remat", step.remat, f"of minimal, qkv and full, {best}"))
    if job.offload is None and step.offload:
        defaults.append(Default("job.offload", "true", "nothing fits HBM without it"))
    if step.ways.pipeline > 1:
        chosen = {"gradient_accumulation": step.microbatches, "interleave": step.interleave}
        defaults += [
            Default(f"job.{key}", str(n), best) for key, n in chosen.items() if getattr(job, key) is None
        ]
    if job.weight_dtype is None:
        defaults.append(
            Default("job.weight_dtype", step.weight_dtype, f"{ASSUMPTION}: Adam, 16 bytes a parameter")
        )
    return defaults
