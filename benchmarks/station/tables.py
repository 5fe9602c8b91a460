"""Figures as Markdown."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest."""
    low, high = figure(min(values)), figure(max(values))
    return figure(median(values)) + (f" ({low}–{high})" if low != high else "")


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def table(title: str, method: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))
    load = f"Load average at the end: {os.getloadavg()[0]:.1f}."
    print(f"\n## {title}\n\n{method} {load}\n", *lines, sep="\n", flush=True)


def hardware() -> str:
    models = re.findall(r"(?m)^(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{''.join(models[:1])} ({platform.machine()}), {os.cpu_count()} cores, "
        f"{memory_gib:.0f} GiB; Linux {platform.release()}; Python {platform.python_version()}."
    )


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
