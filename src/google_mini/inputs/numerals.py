"""Numbers in a table, whose marks for decimals and for thousands depend on where it was saved."""

import re
from collections.abc import Iterable

GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ",."}


def decimal_mark(numbers: Iterable[str]) -> str:
    """The point or the comma, if one of these numbers shows which marks decimals; otherwise nothing."""
    for text in numbers:
        mark = max(",.", key=text.rfind)
        if mark in text and not GROUPED[mark].fullmatch(text):
            return mark
        if text.count(mark) > 1:
            return "." if mark == "," else ","
    return ""
