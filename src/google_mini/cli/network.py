"""Read a slice and its faults from the flags that the network commands share."""

import re
from collections.abc import Sequence

from google_mini.hardware import Hardware, Slice, SystemSettings
from google_mini.inputs.errors import InputError, choose, quote
from google_mini.inputs.overrides import parse_overrides
from google_mini.inputs.settings import explained
from google_mini.topology import AXES, Link, Network

_LINK = re.compile(rf"([0-9]{{1,9}}),([0-9]{{1,9}})(?:,([0-9]{{1,9}}))?,\+?([{AXES}])")


def parse_network(
    slice_name: str,
    *,
    twisted: bool = False,
    fail_ocs: Sequence[int] | None = None,
    fail_link: Sequence[str] | None = None,
    assignments: Sequence[str] | None = None,
) -> tuple[SystemSettings, Network]:
    """The system and the network that SLICE, --twisted, --fail-ocs, --fail-link and --set describe."""
    typed = parse_overrides(assignments)
    with explained("--set"):
        overrides = {_system_key(key): value for key, value in typed.items()}
    with explained(table="system" if overrides else ""):
        system = SystemSettings.model_validate({"slice": slice_name, "twisted": twisted, **overrides})
    shape = system.resolve()
    switches = frozenset(fail_ocs or ())
    if switches:
        with explained("--fail-ocs"):
            Network(shape, switches).torus()
    return system, Network(shape, switches, frozenset(_parse_link(text, shape) for text in fail_link or ()))


def _system_key(key: str) -> str:
    table, _, name = key.rpartition(".")
    if table.strip().lower() not in ("", "system"):
        raise InputError(f"{quote(key)} has no effect on a network; set a key such as system.link_bandwidth")
    return choose("key", name, ["slice", "twisted", *Hardware.model_fields])


def _parse_link(text: str, shape: Slice) -> Link:
    with explained(f"--fail-link {quote(text)}"):
        torus = Network(shape).torus()
        match = _LINK.fullmatch(re.sub(r"\s*,\s*", ",", text.strip("()[] ")).lower())
        if not match or (match[3] is None and shape.dims[2] > 1):
            last = ",".join(str(length - 1) for length in shape.dims)
            raise InputError(
                f"write x,y,z,AXIS, such as 0,0,0,x; coordinates run from 0,0,0 to {last}, "
                "and AXIS is x, y or z"
            )
        return torus.link([int(place or 0) for place in match.groups()[:3]], AXES.index(match[4]))
