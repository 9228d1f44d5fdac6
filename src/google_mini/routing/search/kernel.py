"""One sweep of rip-up and reroute: each flow in turn takes its cheapest path, given all the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from google_mini.compiling import jitable
from google_mini.routing.hops import Indices, Runs


class Flows(NamedTuple):
    sources: Indices
    offsets: Indices
    """The destination's coordinates less the source's."""
    runs: Runs
    placed: NDArray[np.bool_]
    """Whether the flow's runs are a live path, counted in the loads."""


class Choices(NamedTuple):
    """The paths open to a flow: those within `slack` hops of the shortest, or failing those, any."""

    ports: Indices
    axes: Indices
    laps: Indices
    ring_lengths: Indices
    usual_wild_hops: Indices
    all_wild_hops: Indices
    slack: int


@jitable
def sweep(
    flows: Flows, turns: Indices, choices: Choices, loads: Indices, prices: NDArray[np.float64]
) -> None:
    """Update the runs and the loads in place. One more flow on a link that has n costs `prices[n]`."""
    sources, offsets, runs, placed = flows
    ports, axes, laps, ring_lengths, usual_wild_hops, all_wild_hops, slack = choices
    longest = ring_lengths[0] + ring_lengths[1] + ring_lengths[2] + 4
    links = np.empty(longest, np.int64)
    distances = np.empty(len(laps), np.int64)
    trial = np.empty((1, len(axes)), np.int32)
    for flow in turns:
        best_price, best_hops = np.inf, 0
        if placed[flow]:
            best_hops = _walk(ports, axes, sources[flow], runs, flow, links)
            _load(loads, links, best_hops, -1)
            best_price = _price(loads, prices, links, best_hops)
        shortest = _measure(offsets, flow, laps, distances)
        found = False
        for attempt in range(2):
            wild_hops = all_wild_hops if attempt else usual_wild_hops
            most_hops = longest if attempt else shortest + slack
            for lap in range(len(laps)):
                if distances[lap] > most_hops:
                    continue
                for wild in range(len(wild_hops)):
                    for run in range(len(axes)):
                        trial[0, run] = wild_hops[wild, run]
                    hops = _complete(trial, axes, ring_lengths, offsets, flow, laps, lap)
                    if not 0 <= hops <= most_hops or _walk(ports, axes, sources[flow], trial, 0, links) < 0:
                        continue
                    found = True
                    price = _price(loads, prices, links, hops)
                    if price < best_price or (price == best_price and hops < best_hops):
                        best_price, best_hops = price, hops
                        for run in range(len(axes)):
                            runs[flow, run] = trial[0, run]
            if found:
                break
        placed[flow] = found
        if found:
            _load(loads, links, _walk(ports, axes, sources[flow], runs, flow, links), 1)


@jitable
def _measure(offsets: Indices, flow: int, laps: Indices, distances: Indices) -> int:
    """Fill in the length of each way round to the flow's destination, and return the least."""
    shortest = 1 << 62
    for lap in range(len(laps)):
        distance = 0
        for axis in range(3):
            distance += abs(offsets[flow, axis] + laps[lap, axis])
        distances[lap] = distance
        shortest = min(shortest, distance)
    return shortest


@jitable
def _complete(
    trial: Runs, axes: Indices, ring_lengths: Indices, offsets: Indices, flow: int, laps: Indices, lap: int
) -> int:
    """Set the ordered runs to what the wild hops leave; return all the hops, or −1 if a run laps its ring."""
    hops = abs(trial[0, 0]) + abs(trial[0, 1]) + abs(trial[0, 5]) + abs(trial[0, 6])
    fits = True
    for run, wild in ((2, trial[0, 6] + 0), (3, trial[0, 1] + trial[0, 5]), (4, trial[0, 0] + 0)):
        length = offsets[flow, axes[run]] + laps[lap, axes[run]] - wild
        trial[0, run] = length
        hops += abs(length)
        fits &= abs(length) < ring_lengths[axes[run]]
    return hops if fits else -1  # type: ignore[no-any-return]


@jitable
def _walk(ports: Indices, axes: Indices, chip: int, runs: Runs, row: int, links: Indices) -> int:
    """Fill in the links of a path; return how many, or −1 if one is missing."""
    hops = 0
    for run in range(len(axes)):
        port = 2 * axes[run] + (runs[row, run] < 0)
        for _ in range(abs(runs[row, run])):
            if chip >= 0:
                links[hops] = 6 * chip + port
                chip = ports[chip, port]
                hops += 1
    return hops if chip >= 0 else -1


@jitable
def _load(loads: Indices, links: Indices, hops: int, change: int) -> None:
    for hop in range(hops):
        loads[links[hop]] += change


@jitable
def _price(loads: Indices, prices: NDArray[np.float64], links: Indices, hops: int) -> float:
    # On a folded network a path can meet one link twice, and the second time costs more.
    price = 0.0
    for hop in range(hops):
        price += prices[min(loads[links[hop]], len(prices) - 1)]
        loads[links[hop]] += 1
    for hop in range(hops):
        loads[links[hop]] -= 1
    return price
