"""The routes of a slice: look one up, check them all, or export them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from google_mini.inputs.errors import InputError
from google_mini.inputs.files import replacing
from google_mini.routing.channels import DependencyGraph, follow_on_channels
from google_mini.routing.symmetry import checked_group
from google_mini.routing.table import build_table
from google_mini.topology import AXES, Coord, Network
from google_mini.topology.torus import Chip

MAX_EXPORTED_CHIPS = 2048
_PATHS_AT_ONCE = 2**15


class Route(NamedTuple):
    path: list[Coord]
    """The chips passed, with both ends."""
    channels: list[int]
    """The virtual channel of each hop."""


class Routes:
    """One fixed path for each ordered pair of chips. Iterating gives them by source, then by destination."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._table = build_table(network, checked_group(network.slice.dims, None))
        self._torus = self._table.torus

    def __len__(self) -> int:
        return self._torus.chips * (self._torus.chips - 1)

    def __iter__(self) -> Iterator[Route]:
        for sources in self._batches():
            yield from (self._route(*traced) for traced in self._trace(sources) if traced[1])

    def between(self, source: Chip, destination: Chip) -> Route:
        """The route between two chips, each given by its coordinates or its index."""
        start = self._torus.index(source)
        return self._route(*self._trace(range(start, start + 1))[self._torus.index(destination)])

    @property
    def axis_order(self) -> str:
        return "".join(AXES[axis] for axis in self._table.scheme.order if self._torus.dims[axis] > 1)

    @property
    def busiest_link_flows(self) -> int:
        """The most paths that cross one link in one direction."""
        return int(self._table.flows.max())

    @property
    def busiest_link(self) -> tuple[Coord, str] | None:
        """The chip that the first such link leaves, and its direction, such as "+x"; None for a lone chip."""
        chip, port = divmod(int(self._table.flows.argmax()), 6)
        return (self._torus.coord(chip), "+-"[port % 2] + AXES[port // 2]) if len(self) else None

    @property
    def max_hops(self) -> int:
        return self._table.max_hops

    @property
    def mean_hops(self) -> float:
        return int(self._table.flows.sum()) / max(len(self), 1)

    @property
    def virtual_channels(self) -> int:
        return self._dependencies.virtual_channels

    @cached_property
    def deadlock_free(self) -> bool:
        """Whether the channel dependency graph, built from every hop of every route, has no cycle."""
        return self._dependencies.is_acyclic()

    def to_dict(self) -> dict[str, Any]:
        link = self.busiest_link
        return {
            "slice": self.network.slice.name,
            "twisted": self.network.slice.twisted,
            "pairs": len(self),
            "axis_order": self.axis_order,
            "mean_hops": self.mean_hops,
            "max_hops": self.max_hops,
            "busiest_link_flows": self.busiest_link_flows,
            "busiest_link": link and {"chip": list(link[0]), "direction": link[1]},
            "virtual_channels": self.virtual_channels,
            "deadlock_free": self.deadlock_free,
        }

    def write(self, path: str | Path, progress: Callable[[int, int], None] | None = None) -> None:
        """Write JSON Lines, a route to a line. `progress` is told the sources done and their total."""
        check_exportable(self.network)
        names = [f"[{x},{y},{z}]" for x, y, z in self._torus.coords.tolist()]
        with replacing(Path(path)) as file:
            for sources in self._batches():
                file.writelines(
                    f'{{"path":[{",".join([names[chip] for chip in chips])}],'
                    f'"channels":{str(channels).replace(" ", "")}}}\n'
                    for chips, channels in self._trace(sources)
                    if channels
                )
                if progress:
                    progress(sources.stop, self._torus.chips)

    @cached_property
    def _dependencies(self) -> DependencyGraph:
        graph = DependencyGraph(self._torus.ports)
        for batch in self._batches():
            sources, runs = self._table.paths_from(batch)
            graph.add(len(sources), follow_on_channels(self._torus, self._table.scheme, sources, runs))
        return graph

    def _batches(self) -> list[range]:
        chips = range(self._torus.chips)
        size = max(_PATHS_AT_ONCE // len(chips), 1)
        return [chips[first : first + size] for first in chips[::size]]

    def _trace(self, batch: range) -> list[tuple[list[int], list[int]]]:
        """The chips and the channels of each path from these sources, by source and then destination."""
        sources, runs = self._table.paths_from(batch)
        longest = np.abs(runs).sum(axis=1).max()
        chips = np.repeat(sources[:, None], longest + 1, axis=1)
        channels = np.zeros((len(sources), longest), np.int64)
        lengths = np.zeros(len(sources), np.int64)
        for hops, channel in follow_on_channels(self._torus, self._table.scheme, sources, runs):
            channels[hops.paths, lengths[hops.paths]] = channel
            lengths[hops.paths] += 1
            chips[hops.paths, lengths[hops.paths]] = self._torus.ports.ravel()[hops.links]
        order = np.lexsort((chips[np.arange(len(sources)), lengths], sources))
        rows = zip(chips[order].tolist(), channels[order].tolist(), lengths[order].tolist(), strict=True)
        return [(passed[: length + 1], used[:length]) for passed, used, length in rows]

    def _route(self, chips: list[int], channels: list[int]) -> Route:
        return Route([self._coords[chip] for chip in chips], channels)

    @cached_property
    def _coords(self) -> list[Coord]:
        return [(x, y, z) for x, y, z in self._torus.coords.tolist()]


def find_routes(network: Network) -> Routes:
    """Routes that avoid the network's faults; `NoRoutesError` if there are none."""
    return Routes(network)


def check_exportable(network: Network) -> None:
    chips = network.slice.chips
    if chips > MAX_EXPORTED_CHIPS:
        raise InputError(
            f"{network.slice.name} has {chips * (chips - 1):,} routes, and the limit for an export is a slice "
            f"of {MAX_EXPORTED_CHIPS:,} chips; leave out --out for the summary, or read them from Python with "
            "google_mini.routing.find_routes"
        )
