"""The links of a torus that work, and one fixed detour around each that does not.

A link, taken one way, is numbered 6 × the chip it leaves + the port.
"""

import heapq
from collections import Counter
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from google_mini.routing import NoRoutesError
from google_mini.topology import AXES, Network

# Sharing a link with another detour counts as this many more hops.
_SHARING_HOPS = 2.5


class Wiring:
    def __init__(self, network: Network) -> None:
        self.torus = network.torus()
        self.ports = self.torus.ports
        self.live = self.ports if network.is_healthy else self.torus.live_ports()
        self.cut = np.flatnonzero(self.live != self.ports)

    def reverse(self, link: int) -> int:
        return 6 * int(self.ports.flat[link]) + (link % 6 ^ 1)

    def name(self, link: int) -> str:
        chip, port = divmod(link, 6)
        return f"{','.join(map(str, self.torus.coord(chip)))} along {'+−'[port % 2]}{AXES[port // 2]}"

    @cached_property
    def detours(self) -> dict[int, list[int]]:
        """The links that stand in for each cut one; none if its ends are no longer connected."""
        detours: dict[int, list[int]] = {}
        neighbours = self.live.tolist() if len(self.cut) else []
        users: Counter[int] = Counter()
        stranded: set[int] = set()
        for link in self.cut[self.cut % 2 == 0].tolist():
            ends = link // 6, int(self.ports.flat[link])
            cut_off = (ends[0] in stranded) != (ends[1] in stranded)
            path, seen = ([], set()) if cut_off else _cheapest_path(neighbours, users, *ends)
            if not path and not cut_off:
                stranded = seen
            detours[link] = path
            detours[self.reverse(link)] = [self.reverse(hop) for hop in reversed(path)]
            users.update(path + detours[self.reverse(link)])
        return detours

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """The hops that it takes to cross each link."""
        lengths = np.ones(self.ports.size, np.int64)
        lengths[list(self.detours)] = [len(path) for path in self.detours.values()]
        return lengths

    def rerouted(self, loads: NDArray[np.float64]) -> NDArray[np.float64]:
        """Move the load of every cut link onto its detour, in place."""
        for link in self.cut[loads[self.cut] > 0].tolist():
            if not self.detours[link]:
                raise NoRoutesError(
                    f"no route is left around the link from {self.name(link)}: "
                    "the faults split the slice; repair one of them"
                )
            loads[self.detours[link]] += loads[link]
            loads[link] = 0
        return loads

    @cached_property
    def distances(self) -> NDArray[np.int64]:
        """The fewest hops from chip 0 to each chip, were nothing cut."""
        distances = np.full(self.torus.chips, -1, np.int64)
        frontier, hops = np.array([0]), 0
        while len(frontier):
            distances[frontier] = hops
            reached = self.ports[frontier].ravel()
            frontier, hops = np.unique(reached[(reached >= 0) & (distances[reached] < 0)]), hops + 1
        return distances


@lru_cache(maxsize=8)
def wiring_of(network: Network) -> Wiring:
    return Wiring(network)


def _cheapest_path(
    neighbours: list[list[int]], users: Counter[int], start: int, goal: int
) -> tuple[list[int], set[int]]:
    """Dijkstra's search. Gives the path's links, and the chips that it reached."""
    arrival, costs = {start: -1}, {start: 0.0}
    queue = [(0.0, start)]
    while queue:
        cost, chip = heapq.heappop(queue)
        if chip == goal:
            break
        if cost > costs[chip]:
            continue
        for port, there in enumerate(neighbours[chip]):
            link = 6 * chip + port
            through = cost + 1 + _SHARING_HOPS * users.get(link, 0)
            if there >= 0 and through < costs.get(there, np.inf):
                costs[there], arrival[there] = through, link
                heapq.heappush(queue, (through, there))
    path = []
    while arrival.get(goal, -1) >= 0:
        path.append(arrival[goal])
        goal = arrival[goal] // 6
    return path[::-1], set(costs)
