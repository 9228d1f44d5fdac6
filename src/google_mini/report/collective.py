"""The tables that `collective` prints."""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from google_mini.collective import CollectiveResult, algorithms_for, time_collective
from google_mini.collective.kinds import bus_factor
from google_mini.collective.measured import Calibration
from google_mini.hardware import SystemSettings
from google_mini.inputs.settings import Default
from google_mini.report.tables import defaults_table, facts, heading, table
from google_mini.topology import AXES
from google_mini.units.display import MISSING, bandwidth, counted, duration, number, percent, size

_LINK_KEYS = ("link_bandwidth", "link_efficiency", "hop_latency", "launch_overhead")
_CARD_KEYS = ("dcn_bandwidth", "dcn_efficiency", "dcn_latency")


def collective_report(
    results: Sequence[CollectiveResult], systems: Sequence[SystemSettings]
) -> RenderableType:
    """One result in full, or several side by side."""
    body = _explanation(results[0]) if len(results) == 1 else _side_by_side(results)
    return Group(body, defaults_table(_defaults(systems)))


def calibration_report(
    calibration: Calibration, unmeasured: Sequence[CollectiveResult], system: SystemSettings
) -> RenderableType:
    first, fitted = calibration.rows[0].predicted, calibration.hardware
    factor = bus_factor(first.kind, first.members)
    rows = [
        (
            size(predicted.size_bytes),
            duration(measured),
            bandwidth(factor * predicted.size_bytes / measured),
            duration(predicted.time_s),
            _error(predicted.time_s, measured),
            duration(fit),
            _error(fit, measured),
        )
        for predicted, measured, fit in calibration.rows
    ]
    values = {
        "link_efficiency": f"{number(100 * fitted.link_efficiency)}%",
        "dcn_efficiency": f"{number(100 * fitted.dcn_efficiency)}%",
        "launch_overhead": f"{number(1e6 * fitted.launch_overhead).replace(',', '')}us",
    }
    lines = [f'{key} = "{values[key]}"' for key in calibration.keys]
    if "link_efficiency" not in calibration.keys:
        kept = values["link_efficiency"]
        lines.append(f"# link_efficiency stays {kept}: to fit it, measure inside one NVLink domain")
    return Group(
        heading(f"{first.kind} on {_case(first)}: measured and predicted"),
        table(("Size", "Measured", "Bus bandwidth", "Predicted", "Error", "Fitted", "Error"), rows, left=()),
        heading(f"What fits, for a scenario or --set (median error {percent(calibration.median_error)})"),
        Text("\n".join(["[system]", *lines])),
        *([_side_by_side(unmeasured, "predicted before the fit")] if unmeasured else []),
        defaults_table(_defaults([system])),
    )


def _explanation(result: CollectiveResult) -> RenderableType:
    title = heading(f"{result.kind} of {size(result.size_bytes)} on {_case(result)}")
    if not result.time_s:
        return Group(title, Text("No time: a group of one chip has nothing to send."))
    parts = {"transfer": result.transfer_s, "hops": result.latency_s, "launch": result.launch_s}
    rows = [
        ("Time", duration(result.time_s, 4)),
        ("Made of", " + ".join(f"{duration(time)} {name}" for name, time in parts.items())),
        ("Limited by", result.limited_by),
        ("Algorithm", result.algorithm),
        ("Lower bound", f"{duration(result.bound_s, 4)}; this takes {_times(result.time_s, result.bound_s)}"),
        ("Bus bandwidth", bandwidth(result.bus_bandwidth_bytes_per_s)),
        ("Busiest link", f"{size(result.busiest_link_bytes)}, one way"),
    ]
    if not result.network.is_healthy:
        healthy = result.healthy_time_s
        rows.append(
            ("Without faults", f"{duration(healthy, 4)}; this takes {_times(result.time_s, healthy)}")
        )
    others = [
        time_collective(result.network, result.kind, result.size_bytes, group=result.group, algorithm=name)
        for name in algorithms_for(result.network.slice, result.kind)
        if name != result.algorithm
    ]
    if not others:
        return Group(title, facts(rows))
    alternatives = [
        (other.algorithm, duration(other.time_s, 4), _ratio(other.time_s, result.time_s), other.limited_by)
        for other in sorted(others, key=lambda other: other.time_s)
    ]
    headers = ("--algorithm", "Time", "Ratio", "Limited by")
    return Group(title, facts(rows), heading("Other algorithms"), table(headers, alternatives, left=(0, 3)))


def _side_by_side(results: Sequence[CollectiveResult], note: str = "") -> RenderableType:
    cases = list(dict.fromkeys(map(_case, results)))
    several_sizes = len({result.size_bytes for result in results}) > 1
    columns = {
        "Size": [size(result.size_bytes) for result in results] if several_sizes or not cases[1:] else [],
        "Slice": [result.network.slice.name for result in results] if cases[1:] else [],
        "Time": [duration(result.time_s) for result in results],
        "Bound": [duration(result.bound_s) for result in results],
        "Bus bandwidth": [bandwidth(result.bus_bandwidth_bytes_per_s) for result in results],
        "Algorithm": [result.algorithm for result in results],
        "Limited by": [result.limited_by for result in results],
    }
    shown = {name: cells for name, cells in columns.items() if cells}
    left = [place for place, name in enumerate(shown) if name in ("Slice", "Algorithm", "Limited by")]
    amount = "" if "Size" in shown else f" of {size(results[0].size_bytes)}"
    title = f"{results[0].kind}{amount} on {'; '.join(cases)}" + (f": {note}" if note else "")
    return Group(heading(title), table(list(shown), zip(*shown.values(), strict=True), left=left))


def _case(result: CollectiveResult) -> str:
    """Such as "v4-4x4x8 (twisted, 128 chips, 1 switch down)"."""
    network, shape = result.network, result.network.slice
    notes = ["twisted"] * shape.twisted + [counted(shape.chips, "GPU" if shape.is_fat_tree else "chip")]
    spans = result.group[:1] if result.kind == "permute" else result.group
    if spans and not shape.is_fat_tree and (result.members < shape.chips or result.kind == "permute"):
        notes.append(f"along {''.join(AXES[span.axis] for span in spans)}")
    if network.failed_switches:
        notes.append(f"{counted(len(network.failed_switches), 'switch', 'switches')} down")
    if network.failed_links:
        notes.append(f"{counted(len(network.failed_links), 'link')} cut")
    return f"{shape.name} ({', '.join(notes)})"


def _defaults(systems: Sequence[SystemSettings]) -> list[Default]:
    by_generation: dict[str, dict[Default, None]] = {}
    for system in systems:
        shape, keys = system.resolve(), list(_LINK_KEYS)
        if shape.is_fat_tree and shape.chips > (shape.hardware.nvlink_domain or 1):
            keys += [*_CARD_KEYS, *["oversubscription"] * (shape.chips > shape.hardware.pod_chips)]
        by_generation.setdefault(shape.generation, {}).update(dict.fromkeys(system.defaults(*keys)))
    return [
        replace(default, value=f"{name}: {default.value}") if len(by_generation) > 1 else default
        for name, defaults in by_generation.items()
        for default in defaults
    ]


def _ratio(time: float, other: float) -> str:
    return f"{number(time / other)}×" if other else MISSING


def _times(time: float, other: float) -> str:
    return f"{_ratio(time, other)} as long"


def _error(time: float, measured: float) -> str:
    return f"{time / measured - 1:+z,.0%}"
