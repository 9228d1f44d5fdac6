"""Dotted keys, as `--set` takes them."""

import tomllib
from collections.abc import Iterable
from typing import Any

from google_mini.inputs.errors import InputError, quote


def parse_value(text: str) -> Any:
    """A TOML value if the text is one, or else the text itself, so that `30 min` needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def split_assignment(text: str, flag: str, example: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not all(part.strip() for part in key.split(".")):
        raise InputError(f"{flag} {quote(text)} is not KEY=VALUE; write it like {flag} {example}")
    return key.strip(), value


def parse_overrides(assignments: Iterable[str] | None) -> dict[str, Any]:
    pairs = (split_assignment(text, "--set", "checkpoint.every=200") for text in assignments or ())
    return {key: parse_value(value) for key, value in pairs}
