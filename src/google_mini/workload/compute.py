"""How long one device computes in a step, if it never waits."""

from dataclasses import dataclass

from google_mini.workload.model import Attention
from google_mini.workload.operations import kept_values, layer_flops, logit_flops
from google_mini.workload.step import BF16, Step

# Flash attention's backward pass has five products to the forward pass's two: it redoes the scores.
_ATTENTION_BACKWARD = 2.5
# Adam reads a weight, its gradient and two moments, and writes all but the gradient.
_OPTIMISER_ACCESSES = 7


@dataclass(frozen=True)
class Pass:
    """Seconds of one pass, over all microbatches."""

    products: float
    attention: float
    memory_bound: float

    @property
    def total(self) -> float:
        return self.products + self.attention + self.memory_bound


@dataclass(frozen=True)
class Compute:
    forward: Pass
    backward: Pass
    recomputation: Pass
    optimiser_s: float
    unevenness: float
    """How much more the busiest pipeline stage computes than the mean one, as a fraction."""


def time_compute(step: Step) -> Compute:
    model, hardware = step.model, step.slice.hardware
    peak = hardware.peak_flops / hardware.devices_per_chip
    hbm_bandwidth = hardware.hbm_bandwidth / hardware.devices_per_chip
    tokens = step.tokens / (step.slice.devices * step.slices)

    def products_s(dense: float, routed: float = 0.0) -> float:
        return tokens * (dense + routed / hardware.expert_efficiency) / (peak * hardware.matmul_efficiency)

    kernel_flops = sum(_kernel_flops(step, attention) for attention in model.attentions)
    attention_s = tokens * kernel_flops / (peak * hardware.attention_efficiency)
    # A pass writes and reads each activation once, and reads the weights once a microbatch.
    activations_s = tokens * 2 * BF16 * kept_values(model, "none") / hbm_bandwidth
    if model.experts:
        # Two gathers, each a read and a write, sort a token's copies by expert and back.
        copies = model.expert_layers * model.experts.per_token * model.width
        activations_s += tokens * 4 * BF16 * copies / (hbm_bandwidth * hardware.dispatch_efficiency)
    softmax_s = tokens * 2 * BF16 * model.vocabulary / hbm_bandwidth
    weights_s = step.microbatches * BF16 * sum(step.gathered_parameters) / hbm_bandwidth

    every, repeated = layer_flops(model), layer_flops(model, step.remat)
    logits_s = products_s(logit_flops(model))
    forward = Pass(
        products_s(every.dense, every.routed) + logits_s, attention_s, activations_s + softmax_s + weights_s
    )
    backward = Pass(2 * forward.products, _ATTENTION_BACKWARD * attention_s, 2 * forward.memory_bound)
    repeats = step.remat != "none"
    weights_reread = (repeated.dense + repeated.routed) / (every.dense + every.routed)
    recomputation = Pass(
        products_s(repeated.dense, repeated.routed),
        repeats * attention_s,
        repeats * activations_s + weights_reread * weights_s,
    )
    head_s = 3 * (logits_s + softmax_s)
    layer_s = (forward.total + backward.total + recomputation.total - head_s) / model.layers
    return Compute(
        forward,
        backward,
        recomputation,
        _OPTIMISER_ACCESSES * step.state_bytes * step.held_parameters / hbm_bandwidth,
        _unevenness(model.layers, head_s / layer_s, step.ways.pipeline),
    )


def _kernel_flops(step: Step, attention: Attention) -> float:
    """Forward FLOPs of a token as the kernel runs them: in whole blocks of keys, with heads padded."""
    hardware, heads, length = step.slice.hardware, step.model.heads, step.sequence_length
    slides = attention.window and not attention.window.chunked and attention.window.size < length
    masked = hardware.attention_block if slides else hardware.attention_block / 2
    keys = min(attention.keys_seen(length) + masked, length)
    tile = hardware.head_padding
    padded = sum(-(-width // (heads * tile)) * tile for width in (attention.q_width, attention.out_width))
    return 2 * attention.layers * heads * padded * keys


def _unevenness(layers: int, head: float, stages: int) -> float:
    """Layers are whole, and the last stage also has the output head, which costs `head` layers."""
    if stages == 1:
        return 0.0
    mean = (layers + head) / stages
    last_stage = {min(max(int(mean - head) + more, 0), layers) for more in (0, 1)}
    busiest = min(max(last + head, -(-(layers - last) // (stages - 1))) for last in last_stage)
    return max(busiest / mean - 1, 0.0)
