"""Read the lists of slices and sizes that `collective` compares."""

from collections.abc import Sequence
from typing import NamedTuple

from google_mini.cli.network import parse_network
from google_mini.collective import Span, spans_of_axes
from google_mini.hardware import SystemSettings
from google_mini.inputs.errors import InputError
from google_mini.inputs.settings import explained
from google_mini.topology import Network
from google_mini.units.quantities import SIZE

MAX_LISTED = 100


class Case(NamedTuple):
    system: SystemSettings
    network: Network
    group: tuple[Span, ...] | None


def parse_cases(
    names: str,
    axes: str | None,
    twisted: bool,
    fail_ocs: Sequence[int] | None,
    fail_link: Sequence[str] | None,
    assignments: Sequence[str] | None,
) -> list[Case]:
    """In a list that has both tori and fat-trees, the flags that describe a torus apply to the tori."""
    plain = [parse_network(name, assignments=assignments) for name in _listed(names, "SLICE")]
    has_torus = not all(network.slice.is_fat_tree for _, network in plain)
    cases = []
    for system, network in plain:
        if network.slice.is_fat_tree and has_torus:
            cases.append(Case(system, network, None))
            continue
        system, network = parse_network(
            system.slice, twisted=twisted, fail_ocs=fail_ocs, fail_link=fail_link, assignments=assignments
        )
        with explained("--axes"):
            cases.append(Case(system, network, None if axes is None else spans_of_axes(network.slice, axes)))
    return cases


def parse_sizes(text: str | None) -> list[float]:
    listed = [] if text is None else _listed(text, "SIZE")
    with explained("SIZE"):
        sizes = [SIZE.parse(size) for size in listed]
        if 0 in sizes:
            raise InputError("must be more than zero; give a size such as 512MiB")
    return sizes


def _listed(text: str, name: str) -> list[str]:
    entries = [entry.strip() for entry in text.split(",") if entry.strip()] or [""]
    if len(entries) > MAX_LISTED:
        raise InputError(f"{name} lists {len(entries):,} entries; give at most {MAX_LISTED}")
    return entries
