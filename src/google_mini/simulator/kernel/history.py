"""Make a replica's faults in order of time.

A stream serves one block of components: a unit's hosts, say, or one tile of a log. Its draws depend only on
the seed, the replica, the source's name and the block's number, never on what the job does.
"""

import math

from google_mini.simulator.kernel.draws import (
    below,
    derive,
    exponential,
    first_gap,
    gap,
    remaining_repair_time,
    repair_time,
    uniform,
)
from google_mini.simulator.kernel.layout import (
    BEFORE_START,
    BURSTS,
    EXACT_LOG,
    LIFETIMES,
    NEVER,
    POISSON,
    SHUFFLED_LOG,
    History,
    Record,
    compilable,
)


@compilable
def start_history(history: History, replica: int) -> None:
    """Rewind to time zero. Faults that are already open go first in the next window."""
    window = history.window[0]
    window.count = 0
    window.soonest = NEVER
    replica_key = derive(window.seed, replica)
    for slot in range(len(history.down_until)):
        history.down_until[slot] = 0.0
    for index in range(len(history.streams)):
        stream = history.streams[index]
        source = history.sources[stream.source]
        stream.key = derive(replica_key ^ source.key, stream.number)
        stream.state = stream.key
        if source.mode == EXACT_LOG:
            stream.row, stream.rows_left, stream.shift = 0, source.rows, 0.0
            stream.next = history.log[source.first_row].start
        elif source.mode == SHUFFLED_LOG:
            _start_tile(history, stream, source)
        else:
            _start_rate(history, stream, source)
        window.soonest = min(window.soonest, stream.next)


@compilable
def next_window(history: History) -> int:
    """Fill `history.faults` with the next faults and return how many, or −1 if they do not fit."""
    window = history.window[0]
    begin = window.soonest
    # The second term keeps the window open when its length is below the clock's resolution.
    end = begin + window.length + begin * 1e-15
    soonest = NEVER
    for index in range(len(history.streams)):
        stream = history.streams[index]
        source = history.sources[stream.source]
        while stream.next < end and window.count <= len(history.unsorted):
            if source.mode == POISSON:
                _poisson_fault(history, stream, source)
            else:
                _other_fault(history, stream, source)
        soonest = min(soonest, stream.next)
    window.soonest = soonest
    count = int(window.count)
    window.count = 0
    if count > len(history.unsorted):
        return -1
    _sort(history, count, begin, count / window.length)
    return count


@compilable
def _emit(history: History, stream: Record, source: Record, place: int, start: float, end: float) -> None:
    component = stream.number * source.block + place
    if component >= source.components:
        return
    window = history.window[0]
    if window.count < len(history.unsorted):
        fault = history.unsorted[window.count]
        fault.start, fault.end = start, end
        fault.component = component
        fault.owner = stream.number if source.block == source.each else component // source.each
        fault.source, fault.owned_by, fault.takes_out = stream.source, source.owned_by, source.takes_out
    window.count += 1


@compilable
def _start_rate(history: History, stream: Record, source: Record) -> None:
    if history.window[0].steady:
        for place in range(source.block):
            if uniform(stream) < source.down_share:
                history.down_until[stream.slot + place] = remaining_repair_time(stream, source)
                _emit(history, stream, source, place, BEFORE_START, history.down_until[stream.slot + place])
    if source.mode == POISSON:
        stream.next = source.gap * exponential(stream)
    elif source.mode == LIFETIMES and history.down_until[stream.slot] > 0:
        stream.next = history.down_until[stream.slot] + gap(stream, source)
    else:
        stream.next = first_gap(stream, source)
    if source.mode == BURSTS:
        _line_up(history, stream, source)


@compilable
def _fail(history: History, stream: Record, source: Record, place: int) -> bool:
    """Fail a component, unless it is down already."""
    if history.down_until[stream.slot + place] > stream.next:
        return False
    end = stream.next + repair_time(stream, source)
    history.down_until[stream.slot + place] = end
    _emit(history, stream, source, place, stream.next, end)
    return True


@compilable
def _poisson_fault(history: History, stream: Record, source: Record) -> None:
    """Strike the block at its full rate. Ignoring strikes on components that are down makes that exact."""
    if not _fail(history, stream, source, below(stream, source.block)):
        _skip_to_first_repair(history, stream, source)
    stream.next += source.gap * exponential(stream)


@compilable
def _skip_to_first_repair(history: History, stream: Record, source: Record) -> None:
    first_up = NEVER
    for slot in range(stream.slot, stream.slot + source.block):
        if history.down_until[slot] <= stream.next:
            return
        first_up = min(first_up, history.down_until[slot])
    stream.next = first_up


@compilable
def _other_fault(history: History, stream: Record, source: Record) -> None:
    if source.mode == LIFETIMES:
        _fail(history, stream, source, 0)
        stream.next = history.down_until[stream.slot] + gap(stream, source)
    elif source.mode == BURSTS:
        further = min(math.log(uniform(stream)) / source.burst_log, source.block - 1.0)
        struck = False
        for taken in range(1 + int(further)):
            struck |= _fail(history, stream, source, _pick(history, stream, source, taken))
        if not struck:
            _skip_to_first_repair(history, stream, source)
        stream.next += gap(stream, source)
    else:
        _logged_fault(history, stream, source)


@compilable
def _line_up(history: History, stream: Record, source: Record) -> None:
    for place in range(source.block):
        history.places[stream.slot + place] = place


@compilable
def _pick(history: History, stream: Record, source: Record, taken: int) -> int:
    """One step of a Fisher–Yates shuffle: a place that is not among the first `taken`."""
    here = stream.slot + taken
    there = here + below(stream, source.block - taken)
    history.places[here], history.places[there] = history.places[there], history.places[here]
    return int(history.places[here])


@compilable
def _logged_fault(history: History, stream: Record, source: Record) -> None:
    row = history.log[source.first_row + stream.row]
    place = row.component if source.mode == EXACT_LOG else history.places[stream.slot + row.component]
    _emit(history, stream, source, place, stream.next, row.end + stream.shift)
    stream.row += 1
    stream.rows_left -= 1
    if stream.rows_left:
        _aim(history, stream, source)
    elif source.mode == EXACT_LOG:
        stream.next = NEVER
    else:
        stream.lap += 1
        _start_lap(history, stream, source)


@compilable
def _aim(history: History, stream: Record, source: Record) -> None:
    if stream.row == source.rows:
        stream.row = 0
        stream.shift += source.span
    stream.next = max(history.log[source.first_row + stream.row].start + stream.shift, stream.next)


@compilable
def _start_lap(history: History, stream: Record, source: Record) -> float:
    """Go once round the log from a random offset, which is returned, with its components placed anew."""
    # All kinds of component in one log share a key, and so an offset.
    stream.state = derive(stream.key, stream.lap)
    offset = float(uniform(stream) * source.span)
    _line_up(history, stream, source)
    for taken in range(source.block):
        _pick(history, stream, source, taken)
    low, high = 0, source.rows
    while low < high:
        middle = (low + high) // 2
        if history.log[source.first_row + middle].start < offset:
            low = middle + 1
        else:
            high = middle
    stream.row, stream.rows_left = low, source.rows
    stream.shift = stream.lap * source.span - offset
    _aim(history, stream, source)
    return offset


@compilable
def _start_tile(history: History, stream: Record, source: Record) -> None:
    stream.lap, stream.next = 0, 0.0
    offset = _start_lap(history, stream, source)
    for index in range(source.first_row, source.first_row + source.rows):
        row = history.log[index]
        if row.start >= offset:
            break
        if row.end > offset:
            place = history.places[stream.slot + row.component]
            _emit(history, stream, source, place, BEFORE_START, row.end - offset)


@compilable
def _sort(history: History, count: int, begin: float, buckets_per_s: float) -> None:
    """A stable bucket sort, so that the cost of a fault does not grow with the size of the fleet."""
    unsorted, faults, buckets = history.unsorted, history.faults, history.buckets
    for bucket in range(count + 1):
        buckets[bucket] = 0
    for index in range(count):
        buckets[_bucket(unsorted[index].start - begin, buckets_per_s, count) + 1] += 1
    for bucket in range(count):
        buckets[bucket + 1] += buckets[bucket]
    for index in range(count):
        bucket = _bucket(unsorted[index].start - begin, buckets_per_s, count)
        faults[buckets[bucket]] = unsorted[index]
        buckets[bucket] += 1
    for index in range(1, count):
        if faults[index - 1].start > faults[index].start:
            unsorted[0] = faults[index]
            place = index
            while place and faults[place - 1].start > unsorted[0].start:
                faults[place] = faults[place - 1]
                place -= 1
            faults[place] = unsorted[0]


@compilable
def _bucket(elapsed: float, buckets_per_s: float, count: int) -> int:
    return int(min(max(elapsed * buckets_per_s, 0.0), count - 1.0))
