"""One replica's steps over time, with its faults."""

from collections.abc import Sequence

import numpy as np

from google_mini.metrics.outcomes import Activity
from google_mini.metrics.result import run_of
from google_mini.metrics.timeline import Timeline
from google_mini.report.html.drawing import axis, comparable, evenly, hover, rounded, time_scale
from google_mini.report.html.page import Chart, Charts, Section, Spec
from google_mini.report.html.runs import Series, names_of
from google_mini.report.perfetto import steps_lost
from google_mini.simulator.training_simulator import trace_replica
from google_mini.units import display

_MOST_POINTS = 2000
_MOST_FAULTS = 200


def progress_section(series: Sequence[Series]) -> Section:
    traced = {run: trace_replica(run) for run in {run_of(each.result) for each in series}}
    timelines = {each: traced[run_of(each.result)] for each in series}

    def end(each: Series) -> float:
        return float(timelines[each].events[each.policy]["end_s"].max(initial=0.0))

    def wall(each: Series) -> float:
        return float(timelines[each].outcomes[each.policy]["wall_s"])

    quickest, *slower = comparable(series, wall, 2)
    charts = [_chart("The whole run", timelines, max(map(end, series)))]
    if slower:
        charts.insert(0, _chart(f"Until the end of {names_of(quickest)}", timelines, max(map(end, quickest))))
    notes = [
        "The first replica, which meets the same history of faults each time. A cross is a fault that hit "
        "the job, and a flat stretch is a wait. Drag to zoom in, and double-click to zoom out."
    ]
    for each, timeline in timelines.items():
        if timeline.is_cut_short(each.policy):
            notes.append(
                f"{each.name} has so many events that it is drawn only to {display.duration(end(each))}."
            )
    if any(timeline.outcomes[each.policy]["hits"] > _MOST_FAULTS for each, timeline in timelines.items()):
        notes.append(f"At most {_MOST_FAULTS} faults, evenly sampled, are marked on each line.")
    return Section("One run, fault by fault", [" ".join(notes), Charts(charts)])


def _chart(title: str, timelines: dict[Series, Timeline], until_s: float) -> Chart:
    length, unit = time_scale(until_s)
    traces = [trace for each in timelines for trace in _traces(each, timelines[each], until_s, length)]
    layout = {
        "xaxis": axis(f"Time, {unit}", range=[0, 1.02 * until_s / length]),
        "yaxis": axis("Steps done", rangemode="nonnegative"),
        "legend": {"tracegroupgap": 0, "traceorder": "normal"},
        "showlegend": True,
    }
    return Chart(title, traces, layout, 340)


def _traces(series: Series, timeline: Timeline, until_s: float, length: float) -> list[Spec]:
    events = timeline.events[series.policy]
    events = events[events["start_s"] <= until_s]
    times, steps = np.r_[0, events["end_s"]], np.r_[0, events["last_step"]]
    kept = evenly(len(times), _MOST_POINTS)
    line = {"x": rounded(times[kept] / length), "y": steps[kept].tolist(), "hoverinfo": "skip"}

    hits = np.flatnonzero(events["activity"] == Activity.HIT)
    hits = hits[evenly(len(hits), _MOST_FAULTS)]
    tips = (
        f"{series.name}: {timeline.describe_hit(hit)} at {display.duration(hit['start_s'], 4)}\n"
        f"{display.counted(lost, 'step')} rolled back"
        for hit, lost in zip(events[hits], steps_lost(events)[hits].tolist(), strict=True)
    )
    crosses = {
        "mode": "markers",
        "x": rounded(events["start_s"][hits] / length),
        "y": steps[hits].tolist(),
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": series.colour, "width": 1.5}},
        "showlegend": False,
        **hover(tips),
    }
    style = series.line
    style["line"] |= {"width": 1.5, "simplify": False}
    return [trace | {"legendgroup": series.name} for trace in (style | line, crosses)]
