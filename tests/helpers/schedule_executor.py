"""Run a torus schedule on real arrays, hop by hop, and count what crosses each link.

Only the schedule's instructions are read: lanes, reaches and detours. None of its loads or shares is.
Column c of the arrays is the block that belongs to chip c.
"""

from dataclasses import dataclass

import numpy as np

UNSET = -1


@dataclass
class Execution:
    link_shares: np.ndarray
    """Of the whole array, shaped (stages, chips, 6)."""
    hops: np.ndarray
    """Of the furthest message in each stage."""


def same_group(torus, group):
    """Whether each two chips are in one group, from the definition of a span."""
    first = torus.coords.copy()
    for axis, size, stride in group:
        first[:, axis] -= first[:, axis] // stride % size * stride
    return (first[:, None] == first[None]).all(axis=2)


class Wires:
    def __init__(self, torus, detours, stages):
        self.live, self.ports, self.detours = torus.live_ports(), torus.ports, detours
        self.done = Execution(np.zeros((stages, torus.chips, 6)), np.zeros(stages, int))
        self.stage, self.block_share = 0, 0.0

    def send(self, chip, port, hops, blocks):
        """Carry blocks over links that work. Gives the chip reached and the links crossed."""
        crossed = 0
        for _ in range(hops):
            goal = self.ports[chip, port]
            for link in [6 * chip + port] if self.live[chip, port] >= 0 else self.detours[6 * chip + port]:
                assert link // 6 == chip
                self.done.link_shares[self.stage, chip, link % 6] += blocks * self.block_share
                chip, crossed = self.live[chip, link % 6], crossed + 1
                assert chip >= 0, "the link does not exist, or is cut"
            assert chip == goal
        return chip, crossed

    def travel(self, lane, row, start, edges, direction, blocks):
        """Yield each chip that a message reaches, edge by edge."""
        chip, travelled = row[start % len(row)], 0
        for place in range(start, start + direction * edges, direction):
            edge = (place - (direction < 0)) % len(row)
            assert lane.hops[edge], "the message ran off the end of a line"
            chip, crossed = self.send(chip, lane.ports[edge] ^ (direction < 0), lane.hops[edge], blocks)
            assert chip == row[(place + direction) % len(row)]
            travelled += crossed
            self.done.hops[self.stage] = max(self.done.hops[self.stage], travelled)
            yield chip


def _trips(waves, half):
    for row in waves.lane.chips:
        for place in range(len(row)):
            yield row, place, waves.ahead[half, place], 1
            yield row, place, waves.behind[half, place], -1


def _copy(wires, waves, half, values):
    after = values.copy() if waves.action == "copy" else np.full_like(values, UNSET)
    for row, place, edges, direction in _trips(waves, half):
        held = values[row[place]] != UNSET
        if held.any():
            reached = list(wires.travel(waves.lane, row, place, edges, direction, held.sum()))
            for chip in reached if waves.action == "copy" else reached[-1:]:
                after[chip, held] = values[row[place], held]
    return after


def _reduce(wires, waves, half, values, kept):
    after = np.where(kept, values, UNSET)
    for row, place, edges, direction in _trips(waves, half):
        blocks, far = kept[row[place]], place + direction * edges
        total = values[row[far % len(row)], blocks]
        for chip in wires.travel(waves.lane, row, far, edges, -direction, blocks.sum()):
            assert (values[chip, blocks] != UNSET).all()
            if chip == row[place]:
                after[chip, blocks] += total
            total = total + values[chip, blocks]
    return after


def _blocks_kept(reduces, half, chips):
    """After each reducing phase a chip keeps the blocks that later phases will collect from it."""
    kept = [np.eye(chips, dtype=bool)]
    for waves in reduces[:0:-1]:
        earlier = kept[0].copy()
        for row, place, edges, direction in _trips(waves, half):
            earlier[row[(place + direction * np.arange(edges + 1)) % len(row)]] |= kept[0][row[place]]
        kept.insert(0, earlier)
    return kept


def execute(torus, detours, schedule, kind, group):
    """Check that every chip ends with the right values of every part of the array."""
    together, own = same_group(torus, group), np.eye(torus.chips, dtype=bool)
    roots, members = together.argmax(axis=1), together[0].sum()
    wires, random = Wires(torus, detours, len(schedule.parts[0].phases)), np.random.default_rng(0)
    assert abs(sum(part.share for part in schedule.parts) - 1) < 1e-12
    for part, half in ((part, half) for part in schedule.parts for half in (0, 1)):
        phases = [phase.waves for phase in part.phases]
        reduces = [waves for waves in phases if waves.action == "reduce"]
        given = random.integers(1, 2**40, together.shape)
        if kind == "broadcast":
            given = np.where(
                roots[:, None] == np.arange(torus.chips)[:, None], given, 0 if reduces else UNSET
            )
        values = np.where(own if kind in ("all-gather", "permute") else together, given, UNSET)
        wires.block_share = part.share / 2 / (1 if kind == "permute" else members)
        kept = _blocks_kept(reduces, half, torus.chips)
        for wires.stage, waves in enumerate(phases):
            if waves.action == "reduce":
                values = _reduce(wires, waves, half, values, kept[wires.stage])
            else:
                values = _copy(wires, waves, half, values)
        sums = (given * together).sum(axis=0)
        expected = {
            "all-reduce": np.where(together, sums, UNSET),
            "reduce-scatter": np.where(own, sums, UNSET),
            "all-gather": np.where(together, given.diagonal(), UNSET),
            "broadcast": np.where(together, given[roots], UNSET),
        }
        if kind == "permute":
            _check_shifted(torus, group[0], together, given.diagonal(), values)
        else:
            assert (values == expected[kind]).all()
    return wires.done


def _check_shifted(torus, span, together, given, values):
    receivers, senders = np.nonzero(values != UNSET)
    assert sorted(receivers) == sorted(senders) == list(range(torus.chips))
    assert together[receivers, senders].all()
    assert (values[receivers, senders] == given[senders]).all()
    places = torus.coords[:, span.axis] // span.stride % span.size
    assert (places[receivers] == (places[senders] + 1) % span.size).all()
