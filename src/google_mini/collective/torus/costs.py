"""The cost of a collective on a torus, from the load on each link."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from google_mini.collective.costs import Cost, Load
from google_mini.collective.groups import Group, members_of
from google_mini.collective.torus.schedules import Schedule, contending_links, schedules_for
from google_mini.collective.torus.wiring import Wiring, wiring_of
from google_mini.routing import all_to_all_loads
from google_mini.topology import AXES, Network

Shares = NDArray[np.float64]

# Axes this close to the busiest are named with it.
_NEARLY = 0.9


def torus_costs(network: Network, kind: str, group: Group, algorithm: str) -> list[Cost]:
    wiring = wiring_of(network)
    if kind == "all-to-all":
        shares, hops = _all_to_all(network, group)
        busiest = _busiest(wiring, shares.ravel())
        return [Cost(algorithm, ((busiest,),), hops, 0, (busiest,), lambda: _all_to_all(network, group)[0])]

    # Costs are kept by the thousand, so they rebuild the load of every link only when asked for it.
    def link_shares(variant: int) -> Shares:
        return _total(schedules_for(wiring_of(network), kind, group, algorithm)[variant]).reshape(-1, 6)

    costs = []
    for variant, schedule in enumerate(schedules_for(wiring, kind, group, algorithm)):
        busiest = _busiest(wiring, _total(schedule))
        stages = [busiest] if schedule.streamed else [Load("link", peak) for peak in _peaks(schedule)]
        hops = sum(max(waves.hops for waves, _ in stage) for stage in schedule.stages())
        loads = tuple((load,) for load in stages)
        costs.append(Cost(algorithm, loads, hops, 0, (busiest,), partial(link_shares, variant)))
    return costs


def _peaks(schedule: Schedule) -> list[float]:
    """The load on each stage's busiest link."""
    peaks = []
    for stage in schedule.stages():
        loads = contending_links([waves for waves, _ in stage])[1]
        peaks.append(float((loads @ [share for _, share in stage]).max()))
    return peaks


def _total(schedule: Schedule) -> Shares:
    uses = [use for stage in schedule.stages() for use in stage]
    total = np.zeros_like(uses[0][0].loads)
    for waves in dict.fromkeys(waves for waves, _ in uses):
        total += waves.loads * math.fsum(share for used, share in uses if used is waves)
    return total


def _busiest(wiring: Wiring, shares: Shares) -> Load:
    """The greatest load, and words for where it is."""
    most = float(shares.max())
    for cut, detour in wiring.detours.items():
        for link in detour:
            if shares[link] >= most * (1 - 1e-9):
                where = f"the link from {wiring.name(link)}, beside the cut at {wiring.name(cut)}"
                return Load("link", most, where)
    if len(wiring.cut):
        return Load("link", most, f"the link from {wiring.name(int(shares.argmax()))}")
    axes = np.flatnonzero(np.bincount(np.flatnonzero(shares >= _NEARLY * most) % 6 // 2))
    names = " and ".join(", ".join(AXES[axis] for axis in axes).rsplit(", ", 1))
    unwrapped = not any(wiring.torus.wraparound[axis] for axis in axes)
    return Load("link", most, f"the {names} links" + (" (no wraparound)" if unwrapped else ""))


def _all_to_all(network: Network, group: Group) -> tuple[Shares, int]:
    spans = {span.axis: (span.size, span.stride) for span in group}
    x, y, z = (spans.get(axis, (1, 1)) for axis in range(3))
    members = members_of(group)
    loads = all_to_all_loads(network, None if members == network.slice.chips else (x, y, z))
    return loads.flows / members, int(loads.max_hops)
