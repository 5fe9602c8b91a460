"""Writes a model or a report, with errors that a person can act on."""

from collections.abc import Sequence
from pathlib import Path

from agent.whole_files import write_whole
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
    try:
        write_whole(path.resolve(), content)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
