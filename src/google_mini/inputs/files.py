"""Read text however it was saved, and write files without leaving half of one."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from google_mini.inputs.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, max_bytes: int) -> str:
    """The file's text with plain newlines, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    try:
        with path.open("rb") as file:
            raw = b"" if (too_large := path.stat().st_size > max_bytes) else file.read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', error)})") from None
    if too_large or len(raw) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB for this kind of file")
    text = _decode(raw)
    if text is None or "\0" in text:
        raise InputError(f"{path}: not a text file; save it as plain text in UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _decode(raw: bytes) -> str | None:
    encodings = [name for mark, name in _MARKS if raw.startswith(mark)][:1]
    if not encodings and b"\0" in raw[:2]:
        encodings = ["utf-16-be" if raw[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252", "latin-1"]:
        try:
            return raw.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def check_writable(path: Path) -> None:
    """Refuse an output path before the work that would fill it."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write UTF-8 text that replaces `path` only once it is complete."""
    check_writable(path)
    # Renaming over a device or a pipe would destroy it.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
