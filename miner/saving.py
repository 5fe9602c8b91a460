"""Writes a model or a report so that a reader finds the old one or the new, never half of one."""

import os
from collections.abc import Sequence
from pathlib import Path

from rules.errors import BadInput


def require_writable(path: Path, taken: Sequence[Path]) -> None:
    """So that a wrong path is said before the work rather than after it."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is a folder or a device; name a file")
    if not path.parent.is_dir():
        raise BadInput(f"{path}: there is no folder {path.parent}")
    if path.resolve() in map(Path.resolve, taken):
        raise BadInput(f"{path} is already used by this command; name another file")


def save(path: Path, content: bytes) -> None:
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
