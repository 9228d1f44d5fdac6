"""The closing section of a page: what its figures rest on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from google_mini.config.run import Run
from google_mini.inputs.settings import Default
from google_mini.report.html.page import Block, Facts, Section

TITLE = "Assumptions and their sources"


def default_blocks(defaults: Sequence[Default]) -> list[Block]:
    if not defaults:
        return []
    rows = [(default.key, default.value, default.source) for default in defaults]
    return ["These defaults were in force. Change any with --set KEY=VALUE.", Facts(rows)]


def assumptions_section(run: Run, preface: str = "") -> Section:
    settings = Facts(list(_settings(run.config.to_dict())), folded="Every setting of the scenario")
    return Section(TITLE, [preface, *default_blocks(run.notes.defaults), *run.notes.remarks, settings])


def _settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        elif not isinstance(value, str):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            # The page is sent to others, who have no use for its author's folders.
            is_file = key in ("log", "model") and Path(value).is_absolute()
            yield prefix + key, Path(value).name if is_file else value
