"""The site file's keys for a sensor whose readings lie in files."""

from dataclasses import dataclass

from rules.settings import setting


@dataclass(frozen=True, kw_only=True)
class FileSettings:
    file: tuple[str, ...] = setting((), "History files: a path or a pattern, or a list of them.")
    time: str | None = setting(None, "The time column, where it is not evident.")
    column: str | None = setting(None, "The column of values, where it is not evident.")
    cumulative: bool | None = setting(
        None, "Whether the column is a running total.", kinds=("rain",)
    )
