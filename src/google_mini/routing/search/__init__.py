"""Choose paths that unload the busiest link. Importing this loads Numba."""

from collections.abc import Callable, Set
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from google_mini.compiling import compile_kernel
from google_mini.routing.hops import Indices, Runs
from google_mini.routing.scheme import Scheme
from google_mini.routing.search.kernel import Choices, Flows, sweep
from google_mini.topology import Torus3D

__all__ = ["Flows", "unload_busiest_link"]

# A link's price grows e-fold for each 1/sharpness of the busiest link's load. Blunt prices spread the
# traffic quickly, and sharp ones then work on the peak.
_SHARPNESS = (12.0, 200.0)
_PRICE_OF_A_HOP = 0.01
_SWEEPS = (5, 24)
_TURNS_IN_ALL = 400_000
_SLACK = 4
_GOLDEN_RATIO = 0.6180339887498949


def unload_busiest_link(
    torus: Torus3D, scheme: Scheme, ports: Indices, cut_axes: Set[int], flows: Flows, loads: Indices
) -> tuple[Runs, Indices]:
    """Live paths for `flows`, and the loads with them. `loads` has the placed flows and any that stay put.

    `ports` may be a folded network. With no `cut_axes`, only ties between shortest paths are decided.
    """
    choices = Choices(
        ports,
        np.array(scheme.axes),
        torus.laps,
        np.array(torus.ring_lengths),
        scheme.wild_hops(cut_axes),
        scheme.wild_hops(),
        _SLACK if cut_axes else 0,
    )
    # A scattered order that needs no random numbers, so routes never vary.
    turns = np.argsort(np.arange(len(flows.runs)) * _GOLDEN_RATIO % 1, kind="stable")
    sweeps = int(np.clip(_TURNS_IN_ALL // len(turns), *_SWEEPS))
    best: tuple[Runs, Indices] | None = None
    for sharpness in np.geomspace(*_SHARPNESS, sweeps):
        _compiled_sweep()(flows, turns, choices, loads.reshape(-1), _prices(int(loads.max()), sharpness))
        if best is None or (loads.max(), loads.sum()) < (best[1].max(), best[1].sum()):
            best = flows.runs.copy(), loads.copy()
    assert best is not None and flows.placed.all(), "the scheme was known to join every pair"
    return best


def _prices(busiest: int, sharpness: float) -> NDArray[np.float64]:
    busiest = max(busiest, 1)
    above_busiest = np.arange(2 * busiest + 16) - busiest
    return np.asarray(np.exp(above_busiest * min(sharpness / busiest, 2.0)) + _PRICE_OF_A_HOP)


@cache
def _compiled_sweep() -> Callable[..., None]:
    return compile_kernel(sweep, Path(__file__).parent)
