"""Read a table of sizes and times, with units in its header or its cells."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from google_mini.collective.kinds import KINDS
from google_mini.collective.measured.samples import Measurements, Sample
from google_mini.inputs.errors import InputError, choose, quote
from google_mini.inputs.settings import explained
from google_mini.inputs.tables import split_rows
from google_mini.units.quantities import DURATION, SIZE, Kind

Row = tuple[int, list[str]]

_SIZE_WORDS = {"size", "sizes", "bytes", "nbytes", "payload", "message", "msg"}
_TIME_WORDS = {"time", "times", "latency", "lat", "duration", "elapsed", "runtime", "t"}
_TYPICAL_WORDS = {"avg", "average", "mean", "median", "p50"}
_NOT_A_MESSAGE = {"world", "group", "batch", "mesh", "slice", "axis", "element", "dtype", "type", "count"}
_KIND_NAMES = {"collective", "kind", "op", "operation"}
_BLANKS = {"", "n/a", "na", "nan", "null", "none", "-", "–", "—", "#n/a"}
_QUANTITY = re.compile(r"([-+]?[.,]?\d(?:[\d.,'_ ]*\d)?(?:[eE][-+]?\d+)?) ?([^\W\d]*)")
_HEADER_WITHIN = 200
_EXAMPLE = 'give nccl-tests output, or a table with a header such as "bytes,time_us"'


class Column(NamedTuple):
    place: int
    name: str
    unit: str


def read_table(text: str, kind: str) -> Measurements:
    rows = [(number, _with_units_joined(cells)) for number, cells in split_rows(text)]
    found = Measurements()
    first, size, time = _find_columns(rows, found)
    header, body = rows[first - 1][1] if first else [], rows[first:]
    body = _of_kind(kind, header, [row for row in body if row[1] != header], found)
    filled, blank, notes = [], [], []
    for number, cells in body:
        pair = [cells[column.place] if column.place < len(cells) else "" for column in (size, time)]
        if cells[0].startswith("#") or not re.match(r"[-+.,]?\d", pair[0]):
            notes.append(number)
        elif len(header) and any(cells[len(header) :]):
            raise InputError(
                f"line {number} has more cells than the header; remove or quote the commas in its numbers"
            )
        elif pair[1].lower() in _BLANKS:
            blank.append(number)
        else:
            filled.append((number, pair))
    mark = _decimal_mark([cell for _, pair in filled for cell in pair], size, [p[0] for _, p in filled])
    for number, pair in filled:
        with explained(f"line {number}"):
            sample = Sample(_parse(SIZE, pair[0], size, mark), _parse(DURATION, pair[1], time, mark))
            if sample.size_bytes and not sample.time_s:
                raise InputError("the time is zero; give it with more digits, or remove the row")
        found.samples.append(sample)
    found.warn_of_skipped(blank, "no time")
    found.warn_of_skipped(notes, "no size")
    return found


def _with_units_joined(cells: list[str]) -> list[str]:
    """Where spaces separate the cells, "1 MiB" and "time (us)" arrive in two pieces."""
    joined: list[str] = []
    for cell in (unicodedata.normalize("NFKC", cell[:100]).replace("−", "-") for cell in cells):
        last, bare = joined[-1] if joined else "", cell.strip("()[]")
        follows = last[-1:].isdigit() or (bare != cell and last[-1:].isalpha())
        if follows and (SIZE.scale(bare) or DURATION.scale(bare)):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))


def _columns(kind: Kind, names: Sequence[str]) -> list[Column]:
    """The columns whose names speak of a size, or of a time; the likeliest first."""
    columns = []
    for place, name in enumerate(names):
        words = _words(name)
        lower = {word.lower() for word in words}
        # "min" is a minimum here, "m" and "h" are more often symbols, and no header counts bits.
        units = [w.lower() for w in words if kind.scale(w.lower()) and w.lower() not in ("min", "m", "h")]
        is_rate = lower & {"per", "bw", "bandwidth"} or re.search(r"(?i)(b|bytes?) ?/ ?s", name)
        named = lower & (_SIZE_WORDS if kind is SIZE else _TIME_WORDS)
        if (named or units) and not is_rate and not (kind is SIZE and lower & _NOT_A_MESSAGE):
            columns.append((not units, not lower & _TYPICAL_WORDS, Column(place, name, (units or [""])[-1])))
    return [column for *_, column in sorted(columns)]


def _find_columns(rows: list[Row], found: Measurements) -> tuple[int, Column, Column]:
    """The first row of data, and the columns of size and time."""
    for index, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        if cells[0] == "#" and index + 1 < len(rows) and len(rows[index + 1][1]) < len(cells):
            del cells[0]
        if len(cells) == 2 and all(map(_QUANTITY.fullmatch, cells)):
            return index, Column(0, "", ""), Column(1, "", "")
        if any(map(_QUANTITY.fullmatch, cells)):
            continue
        below = rows[index + 1][1] if index + 1 < len(rows) else []
        has_units_below = len(below) == len(cells) and not any(map(_QUANTITY.fullmatch, below))
        has_units_below = has_units_below and any(DURATION.scale(cell.strip("()[]")) for cell in below)
        names = [f"{a} {b}" for a, b in zip(cells, below, strict=True)] if has_units_below else cells
        sizes, times = _columns(SIZE, names), _columns(DURATION, names)
        data = rows[index + 1 + has_units_below : index + 4]
        if sizes and times and sizes[0].place != times[0].place and _fills(data, sizes[0]):
            for what, columns in (("size", sizes), ("time", times)):
                if columns[1:]:
                    found.warnings.append(
                        f"several columns could be the {what}; took {quote(columns[0].name)}"
                    )
            return index + 1 + has_units_below, sizes[0], times[0]
    raise InputError(f"has no columns of size and time; {_EXAMPLE}")


def _fills(rows: list[Row], column: Column) -> bool:
    """Whether the rows have a number in this column, as those under a title do not."""
    nearest = next((cells for _, cells in rows if not cells[0].startswith("#")), None)
    return nearest is None or bool(re.match(r"[-+.,]?\d", "".join(nearest[column.place : column.place + 1])))


def _of_kind(kind: str, header: list[str], rows: list[Row], found: Measurements) -> list[Row]:
    """Where a column names the collective, the rows of this one."""
    place = next((place for place, name in enumerate(header) if name.lower() in _KIND_NAMES), len(header))
    kinds: dict[int, str] = {}
    for number, cells in rows if place < len(header) else ():
        try:
            kinds[number] = choose("collective", "".join(cells[place : place + 1]), KINDS)
        except InputError:
            kinds[number] = "other"
    if not (named := set(kinds.values()) - {"other"}):
        return rows
    if kind not in named:
        raise InputError(
            f"measures {' and '.join(sorted(named))}, not {kind}; name the kind that it measures"
        )
    found.warn_of_skipped([number for number, name in kinds.items() if name != kind], f"not {kind}")
    return [row for row in rows if kinds[row[0]] == kind]


def _decimal_mark(cells: list[str], size: Column, sizes: list[str]) -> str:
    """The point or the comma, if some number shows which it is."""
    for cell in cells:
        digits = re.sub(r"[^\d.,eE].*", "", re.sub("[ '_]", "", cell))
        if marks := re.findall("[.,]", digits):
            if len(marks) > 1 and len(set(marks)) == 1:
                return "," if marks[0] == "." else "."
            if not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
                return str(marks[-1])
    if size.unit in ("", "b", "bytes"):  # Bytes are whole, so a mark in them groups thousands.
        grouping = {match[1] for cell in sizes if (match := re.fullmatch(r"\d+([.,])\d{3}", cell))}
        return {",": ".", ".": ","}.get("".join(grouping), "")
    return ""


def _parse(kind: Kind, cell: str, column: Column, mark: str) -> float:
    match = _QUANTITY.fullmatch(cell)
    if not match:
        return kind.parse(cell)  # Raises the error that says what it should be.
    digits, unit = re.sub("[ '_]", "", match[1]), match[2] or column.unit
    if mark:
        whole, _, fraction = digits.partition(mark)
        if re.search("[.,]", whole) and not re.fullmatch(r"\d{1,3}([.,]\d{3})+", whole):
            raise InputError(
                f"{quote(cell)} does not mark decimals with {mark!r} as other rows do; use one mark"
            )
        digits = re.sub("[.,]", "", whole) + ("." + fraction if fraction else "")
    if kind is SIZE:
        # Benchmarks write 4K or 1M for powers of two, and mean bytes by a bare size.
        unit = f"{unit}iB" if re.fullmatch("[KkMGT]i?", unit) else unit or "B"
        unit = unit.replace("ii", "i")
    elif not unit:
        raise InputError(f"the time {quote(cell)} has no unit; put one in the header, as in bytes,time_us")
    return kind.parse(f"{digits} {unit}")
