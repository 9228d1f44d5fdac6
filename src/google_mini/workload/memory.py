"""What a step holds in HBM, and in the host's memory if it offloads."""

from dataclasses import dataclass

from google_mini.workload.operations import kept_values
from google_mini.workload.step import BF16, Step


@dataclass(frozen=True)
class Memory:
    """Bytes of one chip at the step's peak. `hbm` holds them by kind."""

    hbm: dict[str, float]
    hbm_capacity: float
    offloaded: float
    host_capacity: float

    @property
    def hbm_total(self) -> float:
        return sum(self.hbm.values())

    @property
    def fits_hbm(self) -> bool:
        return self.hbm_total <= self.hbm_capacity

    @property
    def fits(self) -> bool:
        return self.fits_hbm and self.offloaded <= self.host_capacity


def kept_bytes(step: Step) -> float:
    """What one device keeps of one microbatch for the backward pass."""
    return (
        step.microbatch_tokens
        / step.ways.tensor
        * BF16
        * kept_values(step.model, step.remat)
        * step.stage_share
    )


def size_memory(step: Step) -> Memory:
    hardware = step.slice.hardware
    state = step.state_bytes * step.held_parameters
    kept = kept_bytes(step) * _microbatches_in_flight(step)
    gathered, working = _transient(step)
    per_device = {
        "weights": state,
        "optimiser": 2 * state,
        "gradients": step.state_bytes * sum(step.gathered_parameters) if step.keeps_weights else state,
        "gathered_weights": gathered,
        "kept_activations": 0.0 if step.offload else kept,
        "working_activations": working,
    }
    return Memory(
        {kind: size * hardware.devices_per_chip for kind, size in per_device.items()},
        hardware.hbm,
        kept * hardware.devices_per_chip if step.offload else 0.0,
        hardware.host_memory / hardware.chips_per_host,
    )


def _microbatches_in_flight(step: Step) -> float:
    """On the first stage of a one-forward-one-backward schedule (Korthikanti et al. 2022)."""
    stages = step.ways.pipeline
    return min(step.microbatches, stages + ((stages - 1) / step.interleave if step.interleave > 1 else 0))


def _transient(step: Step) -> tuple[float, float]:
    """Gathered weights and working activations, in a layer or in the output head, whichever needs more."""
    model, ways = step.model, step.ways
    tokens = step.microbatch_tokens / ways.tensor
    rebuilt = kept_values(model, "none") - (0 if step.offload else kept_values(model, step.remat))
    whole_sequence = (
        max(a.k_width + a.v_width for a in model.attentions) * ways.context if ways.context > 1 else 0
    )
    layer_activations = BF16 * tokens * (rebuilt / model.layers + whole_sequence)
    logits_and_gradient = 2 * BF16 * tokens * model.vocabulary

    experts = model.expert_parameters / max(model.expert_layers, 1) / ways.expert
    layer = (model.parameters - model.expert_parameters - model.embedding_parameters) / model.layers + experts
    largest = max(experts / model.mlp_matrices, model.width * model.mlp_width)
    # Beside the layer in use: the next matrix on its way in, and a gradient on its way out.
    layer_weights = BF16 * (layer + 2 * largest) / ways.tensor
    head_weights = 2 * BF16 * model.width * model.vocabulary / ways.tensor
    if step.keeps_weights:
        layer_weights = head_weights = BF16 * sum(step.gathered_parameters)
    return max((layer_weights, layer_activations), (head_weights, logits_and_gradient), key=sum)
