"""The cost of a collective on a fat-tree, from the load on NVLink, network cards and pods' uplinks."""

import numpy as np
from numpy.typing import NDArray

from google_mini.collective.costs import Bound, Carrier, Cost, Load
from google_mini.collective.groups import Span
from google_mini.collective.kinds import bus_factor, must_cross
from google_mini.collective.placement import Cells, Indices, cells_of
from google_mini.topology.fat_tree import FatTree

Shares = NDArray[np.float64]
Stage = tuple[Load, ...]

_NAMES: dict[Carrier, str] = {"link": "NVLink", "card": "the network cards", "uplink": "the pods' uplinks"}


def fat_tree_costs(tree: FatTree, kind: str, span: Span, algorithm: str) -> list[Cost]:
    """The ways in which the algorithm can run. Which is fastest depends on the size."""
    cells = cells_of(tree.chips, span, tree.domain_chips)
    if kind == "all-to-all":
        return [_all_to_all(tree, span, cells)]
    if kind == "permute":
        return [_cost(algorithm, [_ring(tree, cells, 1.0, one_card=True)], *_one_hop(cells))]
    if algorithm != "tree":
        stage = _ring(tree, cells, bus_factor(kind, span.size), one_card=algorithm == "single-ring")
        return [_cost(algorithm, [stage], *_ring_hops(kind, span, cells))]
    inside, across = _doublings(cells.members), _doublings(cells.peers)
    gather = _doubling(tree, span, cells)
    if kind in ("reduce-scatter", "all-gather"):
        return [_cost(algorithm, gather, inside, across)]
    # A broadcast is a sum in which all GPUs but the root give zeros.
    costs = [_cost(algorithm, 2 * gather, 2 * inside, 2 * across)]
    if across:
        depth = int(cells.peers.max()).bit_length() - 1
        costs.append(_cost(algorithm, [_double_tree(tree, cells)], 2 * inside, 2 * depth))
    return costs


def fat_tree_bound(tree: FatTree, kind: str, span: Span) -> Bound:
    hardware, members = tree.slice.hardware, span.size
    domains = cells_of(tree.chips, span, tree.domain_chips)
    pods = cells_of(tree.chips, span, tree.pod_chips)
    held = np.diff(np.append(np.arange(0, tree.chips, tree.domain_chips), tree.chips))
    cards = float((_entering(kind, members, domains, tree.domain_chips) / held).max())
    uplinks = float(_entering(kind, members, pods, tree.pod_chips).max())
    if kind == "all-reduce":  # Among n units, an element takes n − 1 messages to sum and n − 1 to make known.
        cards = max(cards, 2 * np.count_nonzero(domains.place) / tree.chips)
        uplinks = max(uplinks, 2 * np.count_nonzero(pods.place) / tree.pods)
    # One GPU could use its NVLink and its card together.
    nvlink = hardware.link_bandwidth * hardware.link_efficiency
    alone = bus_factor(kind, members) * nvlink / (nvlink + hardware.dcn_bandwidth * hardware.dcn_efficiency)
    crosses = domains.peers.max() > 1
    latency = hardware.dcn_latency if crosses else min(hardware.hop_latency, hardware.dcn_latency)
    return Bound((Load("link", alone), Load("card", cards), Load("uplink", uplinks)), latency)


def _entering(kind: str, members: int, cells: Cells, unit: int) -> Shares:
    needed = must_cross(kind, cells.members, members, cells.place == 0)
    return np.bincount(cells.rank // unit, needed).astype(np.float64)


def _cost(algorithm: str, stages: list[Stage], link_hops: int, card_hops: int) -> Cost:
    loads = [load for stage in stages for load in stage]
    totals = tuple(
        Load(carrier, sum(load.share for load in loads if load.carrier == carrier), name)
        for carrier, name in _NAMES.items()
    )
    return Cost(algorithm, tuple(stages), link_hops, card_hops, totals)


def _between(
    tree: FatTree, cells: Cells, sources: Indices, targets: Indices, shares: Shares, *, one_card: bool = False
) -> Stage:
    """The loads of messages between cells, each spread over all the cards of a cell, or taking just one."""
    pods = cells.rank // tree.pod_chips
    cards = uplinks = 0.0
    for ends in (sources, targets):
        moved = np.bincount(ends, shares * (sources != targets), len(pods))
        cards = max(cards, float((moved if one_card else moved / cells.members).max()))
        leaving = shares * (pods[sources] != pods[targets])
        uplinks = max(uplinks, float(np.bincount(pods[ends], leaving, 1).max()))
    return Load("card", cards), Load("uplink", uplinks)


def _ring(tree: FatTree, cells: Cells, share: float, *, one_card: bool) -> Stage:
    """Rings pass through a domain over NVLink, and on to the next. Each of many leaves by another card."""
    over_nvlink = (cells.members > 1) * 1.0 if one_card else 1 - 1 / cells.members
    nvlink = share * float(np.where(cells.peers > 1, over_nvlink, 1.0).max())
    here, shares = cells.at(cells.place), np.full(len(cells.place), share)
    return Load("link", nvlink), *_between(
        tree, cells, here, cells.at(cells.place + 1), shares, one_card=one_card
    )


def _ring_hops(kind: str, span: Span, cells: Cells) -> tuple[int, int]:
    """The hops over NVLink and over cards of the slowest piece, which passes all edges of a ring but one."""
    domains, laps = int(cells.peers.max()), 2 if kind == "all-reduce" else 1
    crossings = domains - 1 if kind == "broadcast" or domains == 1 else min(domains, span.size - 1)
    return laps * (span.size - 1 - crossings), laps * crossings


def _one_hop(cells: Cells) -> tuple[int, int]:
    return (0, 1) if cells.peers.max() > 1 else (1, 0)


def _all_to_all(tree: FatTree, span: Span, cells: Cells) -> Cost:
    pods = cells_of(tree.chips, span, tree.pod_chips)
    stage = (
        Load("link", float(cells.members.max() - 1) / span.size),
        Load("card", float(span.size - cells.members.min()) / span.size),
        Load("uplink", float(_entering("all-to-all", span.size, pods, tree.pod_chips).max())),
    )
    return _cost("direct", [stage], *_one_hop(cells))


def _doublings(counts: Indices) -> int:
    return (int(counts.max()) - 1).bit_length()


def _doubling(tree: FatTree, span: Span, cells: Cells) -> list[Stage]:
    """All-gather between domains, which double what they hold at each step; then inside each domain.

    This is Bruck's algorithm, for any number of domains, with the furthest step first while it carries least.
    """
    here, held, stages = cells.at(cells.place), cells.members, []
    for distance in (2**step for step in reversed(range(_doublings(cells.peers)))):
        # A cell holds the data of every (2 × distance)th cell after it. The receiver may have the last.
        last = (cells.peers - 1) // (2 * distance) * 2 * distance
        sent = held - cells.members[cells.at(cells.place + last)] * (last + distance >= cells.peers)
        stages.append(_between(tree, cells, here, cells.at(cells.place - distance), sent / span.size))
        held = held + sent[cells.at(cells.place + distance)]
    return [*stages, (Load("link", 1 - 1 / int(cells.members.max())),)]


def _double_tree(tree: FatTree, cells: Cells) -> Stage:
    """All-reduce streamed up and down two binary trees of domains. One's leaves are the other's branches."""
    children, parents = [], []
    for shift in (0, 1):
        # Numbered in order from 1, a node's height is that of its lowest set bit.
        node = (cells.place + shift) % cells.peers + 1
        bit = node & -node
        parent = (node - bit) | 2 * bit
        parent = np.where(parent > cells.peers, node - bit, parent)
        children.append(np.flatnonzero(parent))
        parents.append(cells.at(parent - 1 - shift)[parent > 0])
    sources, targets = np.concatenate(children + parents), np.concatenate(parents + children)
    nvlink = Load("link", 2 - 2 / int(cells.members.max()))
    return nvlink, *_between(tree, cells, sources, targets, np.full(len(sources), 0.5))
