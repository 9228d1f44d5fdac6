"""The values that describe one generation of hardware. A scenario can override any of them."""

from typing import Literal

from google_mini.inputs.settings import Settings
from google_mini.units.fields import (
    Bandwidth,
    Duration,
    Efficiency,
    Factor,
    Flops,
    PositiveCount,
    Price,
    Rate,
    Shape,
    Size,
)


class Hardware(Settings):
    """Figures are per chip, and a bandwidth is one link, one way."""

    fabric: Literal["torus-2d", "torus-3d", "fat-tree"]
    peak_flops: Flops
    hbm: Size
    hbm_bandwidth: Bandwidth
    chips_per_host: PositiveCount
    cores_per_chip: PositiveCount
    """What the number in a slice's name counts."""
    devices_per_chip: PositiveCount
    pod_chips: PositiveCount
    """On a fat-tree, the chips that share full bisection."""
    cube: Shape | None = None
    wrap_length: PositiveCount | None = None
    """On a 2D torus, the side of the pod: only an axis this long wraps."""
    nvlink_domain: PositiveCount | None = None
    oversubscription: Factor = 1.0
    """Between the pods of a fat-tree."""
    price: Price | None = None
    """Dollars per chip-hour."""
    spare_price: Price | None = None

    link_bandwidth: Bandwidth
    """A torus link; on a fat-tree, all of one GPU's NVLink."""
    link_efficiency: Efficiency
    hop_latency: Duration
    launch_overhead: Duration
    dcn_bandwidth: Bandwidth
    """One chip's share of the data-centre network; on a fat-tree, its network card."""
    dcn_efficiency: Efficiency
    dcn_latency: Duration

    host_bandwidth: Bandwidth
    """Copies from one host's chips to its memory."""
    storage_bandwidth: Bandwidth
    """Between one host and checkpoint storage."""
    host_failure_rate: Rate
    cable_failure_rate: Rate
    ocs_failure_rate: Rate
