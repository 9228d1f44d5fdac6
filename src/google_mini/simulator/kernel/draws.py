"""Random numbers from SplitMix64. Each stream carries its own state, so none disturbs another."""

import math

import numpy as np

from google_mini.simulator.kernel.layout import EXPONENTIAL, FIXED, Record, compilable

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@compilable
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@compilable
def derive(key: np.uint64, label: int) -> np.uint64:
    """A key of its own for each label."""
    return _scramble(_scramble(key + _GOLDEN) + np.uint64(label) * _GOLDEN)


@compilable
def uniform(stream: Record) -> float:
    """Strictly between 0 and 1."""
    stream.state += _GOLDEN
    return float(np.int64(_scramble(stream.state) >> np.uint64(12)) + 0.5) * 2.0**-52


@compilable
def below(stream: Record, limit: int) -> int:
    return int(uniform(stream) * limit)


@compilable
def exponential(stream: Record) -> float:
    return -math.log(uniform(stream))


@compilable
def _normal(stream: Record) -> float:
    return math.sqrt(2 * exponential(stream)) * math.cos(2 * math.pi * uniform(stream))


@compilable
def _gamma(stream: Record, shape: float) -> float:
    """Marsaglia and Tsang's method, for a shape of at least 1."""
    centre = shape - 1 / 3
    while True:
        normal = _normal(stream)
        root = 1 + normal / math.sqrt(9 * centre)
        cube = root * root * root
        if cube > 0 and -exponential(stream) < normal * normal / 2 + centre * (1 - cube + math.log(cube)):
            return centre * cube


@compilable
def gap(stream: Record, source: Record) -> float:
    """A Weibull time whose scale is `source.gap`."""
    return float(source.gap * math.pow(exponential(stream), source.inverse_shape))


@compilable
def first_gap(stream: Record, source: Record) -> float:
    """What is left of a gap at a random moment. Fresh gaps would fail too often, or too seldom, early on."""
    covering = math.pow(_gamma(stream, 1 + source.inverse_shape), source.inverse_shape)
    return float(source.gap * covering * uniform(stream))


@compilable
def repair_time(stream: Record, source: Record) -> float:
    if source.repair_kind == FIXED:
        return float(source.repair)
    if source.repair_kind == EXPONENTIAL:
        return float(source.repair * exponential(stream))
    return float(source.repair * math.exp(source.sigma * _normal(stream)))


@compilable
def remaining_repair_time(stream: Record, source: Record) -> float:
    """What is left of a repair at a random moment, which is more likely to fall in a long one."""
    length = repair_time(stream, source)
    if source.repair_kind == EXPONENTIAL:
        return length
    return length * math.exp(source.sigma * source.sigma) * uniform(stream)
