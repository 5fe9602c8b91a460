"""Reads transaction files in pieces, each of which becomes one partition."""

import gzip
import io
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from miner.itemsets.transactions import Transactions
from rules.errors import BadInput

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TABLES = {".csv", ".tsv", *WORKBOOKS}
BLOCK_BYTES = 32 << 20
ENCODING = "utf-8-sig"


@dataclass(frozen=True)
class Piece:
    path: Path
    layout: str | None = None  # "lines" or "table"; None leaves it to the file's name
    block: tuple[int, int] | None = None  # only the lines that begin in this range of bytes

    @property
    def is_table(self) -> bool:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        return self.layout == "table" if self.layout else suffix in TABLES

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix.lower() == ".gz"


def pieces(
    paths: Sequence[Path], layout: str | None = None, block_bytes: int = BLOCK_BYTES
) -> list[Piece]:
    """One piece for each file, or for each block of a long, uncompressed file of lines."""
    found = []
    for path in paths:
        whole, size = Piece(path, layout), path.stat().st_size
        if whole.is_table or whole.is_compressed or size <= block_bytes:
            found.append(whole)
        else:
            starts = range(0, size, block_bytes)
            found += [Piece(path, layout, (start, start + block_bytes)) for start in starts]
    return found


def read(piece: Piece) -> Transactions:
    try:
        if not piece.is_table:
            return _read_lines(piece)
        from miner.itemsets import category_tables  # polars loads more slowly than most files

        if piece.path.suffix.lower() in WORKBOOKS:
            return category_tables.read_workbook(piece.path)
        with _text(piece) as text:
            return category_tables.read_delimited(piece.path, text.read(1 << 20))
    except UnicodeDecodeError:
        raise BadInput(f"{piece.path}: this is not UTF-8 text; save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{piece.path}: cannot be decompressed: {error}") from None


def _text(piece: Piece) -> io.TextIOWrapper:
    if piece.is_compressed:
        return gzip.open(piece.path, "rt", encoding=ENCODING, newline="")
    if piece.block is None:
        return piece.path.open(encoding=ENCODING, newline="")
    with piece.path.open("rb") as file:
        start, stop = (_line_start(file, offset) for offset in piece.block)
        file.seek(start)
        return io.TextIOWrapper(io.BytesIO(file.read(stop - start)), encoding=ENCODING, newline="")


def _line_start(file: io.BufferedReader, offset: int) -> int:
    """Where the first line at or after this offset begins."""
    return offset and file.seek(offset - 1) + len(file.readline())


def _read_lines(piece: Piece) -> Transactions:
    with _text(piece) as text:
        repeats = Counter(text)  # so that each distinct line is parsed once
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    members: list[int] = []
    lengths, weights = [], []
    for line, weight in repeats.items():
        words = set(line.replace(",", " ").replace(";", " ").split())
        if words and not line.startswith("#"):
            members += map(numbers.__getitem__, words)
            lengths.append(len(words))
            weights.append(weight)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    found = Transactions(
        tuple(numbers), rows, np.array(members, np.int64), np.array(weights, np.int64)
    )
    if piece.layout is None and not (piece.block and piece.block[0]) and _has_heading(found):
        raise BadInput(
            f"{piece.path}: the first line shares no item with the others, like a title or a "
            "header. Begin it with # to skip it, or give --format table or --format lines"
        )
    return found


def _has_heading(found: Transactions) -> bool:
    first = found.members[found.rows == 0]
    counts = np.bincount(found.members, found.weights[found.rows])
    has_words = any(re.search(r"\D", found.items[i]) for i in first)
    return has_words and bool(counts[first].max() == 1 and counts.max() > 1)
