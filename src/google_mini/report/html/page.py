"""The parts of a page. All their text is plain: only the template writes HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from google_mini.inputs.files import replacing
from google_mini.version import VERSION

# A Plotly trace, axis or layout.
Spec = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    traces: list[Spec]
    layout: Spec
    height: int = 300


@dataclass(frozen=True)
class Charts:
    """Side by side where there is room."""

    kind: ClassVar = "charts"
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Table:
    """Columns are right-aligned, but for those numbered in `left`. With `folded`, that text opens it."""

    kind: ClassVar = "table"
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)
    folded: str = ""


@dataclass(frozen=True)
class Facts:
    """Rows of a name, a value and perhaps its source."""

    kind: ClassVar = "facts"
    rows: Sequence[Sequence[str]]
    folded: str = ""


@dataclass(frozen=True)
class Code:
    kind: ClassVar = "code"
    label: str
    text: str


# A string is a paragraph, left out if it is empty.
Block = str | Charts | Table | Facts | Code


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Page:
    command: str
    title: str
    answer: Sequence[str]
    sections: Sequence[Section]
    context: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    warnings: Sequence[str] = ()
    colours: Mapping[str, str] = field(default_factory=dict)
    """A cell that holds just one of these names gets a swatch."""

    def write(self, path: Path) -> None:
        from plotly.offline import get_plotlyjs

        templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        html = templates.get_template("page.html").render(page=self, version=VERSION, plotly=get_plotlyjs())
        with replacing(path) as file:
            file.write(html.encode(errors="replace").decode())  # A file's name need not be Unicode.
