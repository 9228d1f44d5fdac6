"""Split text into rows and cells, whatever separates them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

Rows = Iterator[tuple[int, list[str]]]

# Ties go to the first: a comma is the likeliest to be part of a cell.
_SEPARATORS = ("\t", "|", ";", ",")
_SAMPLE_LINES = 200
_LINES_IN_A_CELL = 50
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,; ]*', re.IGNORECASE)
_DECORATION = re.compile(r"```\w*|(?=.*(?:--|==))[-=+|: \t]+")
_DECORATION_STARTS = "`-=+|: "
_RULER = re.compile(r" *-{2,}(?: +-{2,})+ *")
_WIDE_GAP = re.compile(r"\s{2,}")
# A quoted cell, a date with its time, or a word.
_WORD = re.compile(r'"([^"]*)"|(\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:\S+(?: [AP]M\b)?|\S+)')


def split_rows(text: str) -> Rows:
    """The line number and stripped cells of each row that holds anything.

    Commas, semicolons, tabs, bars or spaces separate the cells, which may be quoted. Rules drawn
    under a header are left out; titles and comments are rows like any other.
    """
    lines = _COLOUR.sub("", text).split("\n")
    for number, cells in _choose_splitter(lines):
        if any(cells):
            yield number, cells


def _choose_splitter(lines: list[str]) -> Rows:
    if hint := _EXCEL_HINT.fullmatch(lines[0].strip(" \r")):
        lines[0] = ""
        if hint[1] not in '" ':
            return _separated(lines, hint[1])
    head = list(islice(filter(str.strip, lines), _SAMPLE_LINES))
    if ruler := next(filter(_RULER.fullmatch, head), None):
        return _each_line(lines, _fixed_width(ruler))
    sample = [line for line in head if not line.lstrip().startswith("#")] or head
    scores = {separator: _agreement(_separated(sample, separator)) for separator in _SEPARATORS}
    separator = max(scores, key=scores.__getitem__)
    wide, narrow = (_agreement(_each_line(sample, split)) for split in (_at_wide_gaps, _at_spaces))
    if scores[separator] and scores[separator] >= max(wide, narrow / 2):
        return _separated(lines, separator)
    return _each_line(lines, _at_wide_gaps if wide >= narrow else _at_spaces)


def _agreement(rows: Rows) -> int:
    """How many rows share the commonest number of cells, if that is two or more."""
    return max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)


def _is_decoration(line: str) -> bool:
    return line[:1] in _DECORATION_STARTS and len(line) < 2000 and bool(_DECORATION.fullmatch(line.strip()))


def _each_line(lines: list[str], split: Callable[[str], list[str]]) -> Rows:
    return ((number, split(line)) for number, line in enumerate(lines, 1) if not _is_decoration(line))


def _at_wide_gaps(line: str) -> list[str]:
    return [cell.strip('"') for cell in _WIDE_GAP.split(line.strip())]


def _at_spaces(line: str) -> list[str]:
    return [quoted.strip() or word for quoted, word in _WORD.findall(line)]


def _fixed_width(ruler: str) -> Callable[[str], list[str]]:
    """Cut where the ruler's dashes begin, so that a blank cell keeps its place."""
    cuts = [dashes.start() for dashes in re.finditer("-+", ruler)][1:]
    columns = [slice(left, right) for left, right in zip([0, *cuts], [*cuts, None], strict=True)]
    return lambda line: [line[column].strip() for column in columns]


def _separated(lines: list[str], separator: str) -> Rows:
    resume = 0
    for index, line in enumerate(lines):
        if index < resume or (line[:1] in _DECORATION_STARTS and _is_decoration(line)):
            continue
        if '"' in line:
            cells, taken = _quoted(lines, index, separator)
            resume = index + taken
        else:
            cells = line.split(separator)
        yield index + 1, list(map(str.strip, cells))


def _quoted(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """The row that starts at a line, and how many lines it takes. A stray quote swallows nothing."""
    line = lines[index].rstrip(" ")
    cells = line[1:-1].split(f'"{separator}"')
    if line[0] == line[-1] == '"' and line.count('"') == 2 * len(cells):  # Every cell is quoted, plainly.
        return cells, 1
    paired = line.count('"') % 2 == 0
    source = (
        [line] if paired else [f"{part.rstrip(' ')}\n" for part in lines[index : index + _LINES_IN_A_CELL]]
    )
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=not paired)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return line.split(separator), 1
