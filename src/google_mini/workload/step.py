"""One training step, with every choice made."""

from dataclasses import dataclass
from functools import cached_property

from google_mini.hardware import Slice
from google_mini.workload.model import Model
from google_mini.workload.settings import Remat, WeightType
from google_mini.workload.sharding import Degrees, Sharding

BF16 = 2
"""Bytes of an activation, and of a weight or gradient on the network."""


@dataclass(frozen=True)
class Step:
    model: Model
    slice: Slice
    sharding: Sharding
    global_batch: int
    sequence_length: int
    remat: Remat
    offload: bool = False
    microbatches: int = 1
    interleave: int = 1
    keeps_weights: bool = False
    """A pipeline stage gathers its weights once a step and holds them, not once a microbatch."""
    weight_dtype: WeightType = "float32"

    @cached_property
    def ways(self) -> Degrees:
        return self.sharding.total

    @property
    def slices(self) -> int:
        return (
            self.ways.batch_ways
            * self.ways.tensor
            * self.ways.context
            * self.ways.pipeline
            // self.slice.devices
        )

    @property
    def tokens(self) -> int:
        return self.global_batch * self.sequence_length

    @property
    def microbatch_tokens(self) -> float:
        """The tokens that one tensor-parallel group works on at a time."""
        return self.tokens / (self.ways.batch_ways * self.ways.context * self.microbatches)

    @property
    def stage_layers(self) -> int:
        """The layers of the fullest pipeline stage."""
        return -(-self.model.layers // self.ways.pipeline)

    @property
    def stage_share(self) -> float:
        return self.stage_layers / self.model.layers

    @property
    def gathered_parameters(self) -> tuple[float, float]:
        """The dense and the expert parameters that a device computes with, once FSDP has gathered them."""
        model, ways = self.model, self.ways
        share = self.stage_share / ways.tensor
        return (
            model.parameters - model.expert_parameters
        ) * share, model.expert_parameters * share / ways.expert

    @property
    def held_parameters(self) -> float:
        """Those whose weights and optimiser state a device stores."""
        ways = self.ways
        return (
            self.model.parameters * self.stage_share / (ways.tensor * ways.expert * ways.context * ways.fsdp)
        )

    @property
    def state_bytes(self) -> int:
        """Of one stored weight, gradient or moment."""
        return 4 if self.weight_dtype == "float32" else 2

    @property
    def checkpoint_bytes(self) -> float:
        """The weights and Adam's two moments."""
        return 3.0 * self.state_bytes * self.model.parameters
