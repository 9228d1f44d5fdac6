"""The base of every table in a scenario."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from google_mini.inputs.errors import InputError, choose, quote

ASSUMPTION = "assumption"


@dataclass(frozen=True)
class Default:
    """A value in force that the user did not give. `source` starts with "assumption" if it is one."""

    key: str
    value: str
    source: str


@dataclass
class Notes:
    """What the reader of a result should know about how its scenario was understood."""

    defaults: list[Default] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def default(self, key: str, value: str, source: str) -> str:
        """Record a default, and return its value."""
        self.defaults.append(Default(key, value, source))
        return value

    def warn(self, text: str) -> None:
        self.warnings.append(text)


class Settings(BaseModel):
    """Immutable and validated. Keys and named choices ignore case; unknown ones get a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """The table that a bare value stands for, where a subclass allows one."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, table: Any) -> Any:
        if not isinstance(table, Mapping | cls):
            table = cls.from_shorthand(table)
        if not isinstance(table, Mapping):
            return table
        respelled: dict[str, Any] = {}
        keys, fields = cls.known_keys(), cls.model_fields
        for typed, value in table.items():
            key = choose("key", typed, keys)
            if key in respelled:
                raise InputError(f"the key {key!r} is given twice; remove one")
            known = fields.get(key)
            choices = _choices(known.annotation) if known and value is not None else ()
            respelled[key] = choose(key, value, choices) if choices else value
        return respelled


def _choices(annotation: Any) -> tuple[str, ...]:
    """The names that a `Literal`, or an optional one, allows."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    members = get_args(annotation)
    if len(members) == 2 and members[1] is type(None):
        return _choices(members[0])
    return ()


@contextmanager
def explained(where: str = "", *, table: str = "") -> Iterator[None]:
    """Turn validation errors into one short `InputError` that starts with `where`, a file or a flag."""
    prefix = f"{where}: " if where else ""
    try:
        yield
    except ValidationError as error:
        lines = [_describe(problem, table) for problem in error.errors()]
        more = [f"and {len(lines) - 5} more"] if len(lines) > 5 else []
        raise InputError(prefix + "\n  ".join(lines[:5] + more)) from None
    except InputError as error:
        raise InputError(prefix + str(error).removeprefix(prefix)) from None


def _describe(problem: Mapping[str, Any], table: str) -> str:
    key = ".".join(str(part) for part in (table, *problem["loc"]) if part != "")
    if problem["type"] == "missing":
        text = "is missing; add it"
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] in ("model_type", "dict_type"):
        text = f"should be a table of keys, not {quote(problem['input'])}"
    elif problem["type"] in ("tuple_type", "list_type"):
        text = f"should be a list, not {quote(problem['input'])}"
    else:
        text = f"{problem['msg'].removeprefix('Input ')}, not {quote(problem['input'])}"
    return f"{key}: {text}" if key else text
