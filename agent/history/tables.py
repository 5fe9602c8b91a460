"""Opens text files and workbooks as tables of text, each once however many sensors share it."""

import csv
import glob
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from agent.document import suggestion
from agent.history.layout import NUMBER, Layout, find_layout
from rules.errors import BadInput
from rules.readings import Bools, Ints

MAX_TEXT_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
MAX_COLUMNS = 2000
HEAD_ROWS = 300  # the header is looked for among these
HEAD_CHARACTERS = 1_000_000
SEPARATORS = ("\t", ";", ",", "|", " ")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    title: str
    separator: str  # empty for a workbook
    rows: pl.DataFrame  # "line", then columns of text: "0", "1" and so on
    sheet: str = ""
    parsed: dict[Hashable, Ints] = field(default_factory=dict)  # times, by how they were read

    def __len__(self) -> int:
        return self.rows.height

    def cells(self, column: int) -> pl.Series:
        """Null where empty."""
        return self.rows[str(column)].str.strip_chars(' \t\n"\xa0\u3000').replace("", None)

    def row(self, row: int) -> list[str]:
        return [(cell or "").strip() for cell in self.rows.row(row)[1:]]

    def only(self, rows: pl.Series | Bools) -> "Table":
        return replace(self, rows=self.rows.filter(rows), parsed={})

    def error(self, row: int, cause: str) -> BadInput:
        place = "line" if self.separator else "row"
        return BadInput(f"{self.path}, {place} {self.rows['line'][int(row)]}: {cause}")


def find_files(patterns: Sequence[str], folder: Path) -> list[Path]:
    found: list[Path] = []
    for pattern in patterns:
        path = folder / Path(pattern).expanduser()
        names = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = [path] if path.is_file() else sorted(folder / name for name in names)
        # Excel keeps a lock file, ~$NAME, beside an open workbook.
        matches = [match for match in matches if match.is_file() and match.name[:2] != "~$"]
        if not matches:
            hint = f"; for a folder's files write {pattern.rstrip('/')}/*" if path.is_dir() else ""
            raise BadInput(f"{path}: no such file{hint}")
        found += matches
    return list(dict.fromkeys(found))


def read_tables(
    paths: Sequence[Path], sheet: str | None = None, encoding: str = "utf-8"
) -> list[Table]:
    """A table for each file that has rows of data, and for each such sheet."""
    files = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return _read_tables(files, sheet, encoding)


def forget_tables() -> None:
    """Free the memory of the files last read."""
    _read_tables.cache_clear()


@lru_cache(maxsize=4)
def _read_tables(
    files: tuple[tuple[Path, int, int], ...], sheet: str | None, encoding: str
) -> list[Table]:
    tables = []
    for path, size, _ in files:
        workbook = path.suffix.lower() in WORKBOOKS
        limit = MAX_WORKBOOK_BYTES if workbook else MAX_TEXT_BYTES
        if size > limit:
            raise BadInput(f"{path}: larger than {limit:,} bytes; split it into several files")
        tables += _sheets(path, sheet) if workbook else _text(path, encoding)
    if not tables:
        raise BadInput(
            f"{files[0][0]}: no table with rows of dates or numbers in its first {HEAD_ROWS} lines"
        )
    return tables


def _text(path: Path, encoding: str) -> list[Table]:
    # HOBOware writes NUL bytes into its headers.
    text = path.read_bytes().decode(encoding, "replace").replace("\0", "").lstrip("\ufeff\ufffd")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:HEAD_CHARACTERS].split("\n")[:HEAD_ROWS]
    records = _records(head)
    splits = {mark: [_split(line, mark) for line in records] for mark in SEPARATORS}
    layouts = {mark: found for mark, rows in splits.items() if (found := find_layout(rows))}
    if not layouts:
        return []
    separator = _likeliest(layouts)
    layout = layouts[separator]
    width = _checked_width(path, layout)
    for line, row in enumerate(splits[separator][layout.first :], layout.first + 1):
        if len(row) > width and (separator == " " or NUMBER.fullmatch(row[width].strip())):
            raise BadInput(
                f"{path}, line {line}: {len(row)} cells under a header of {width}; "
                f"name every column, and quote cells that hold '{separator}'"
            )
    text = text[sum(len(line) + 1 for line in head[: layout.first]) :]
    if separator == " ":
        text = re.sub(r"(?m)^ +|(?<= ) +", "", text.replace("\t", " "))
    # This first line fixes the number of columns.
    text = separator.join(map(str, range(width))) + "\n" + text
    body = text.encode()
    del text
    try:
        rows = pl.read_csv(
            body,
            separator=separator,
            # Where no cell opens with a quotation mark, one means inches.
            quote_char='"' if f'{separator}"'.encode() in body or b'\n"' in body else None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        lines = enumerate(body.split(b"\n"), layout.first)
        place = next((f", line {n}" for n, line in lines if line.count(b'"') % 2), "")
        raise BadInput(f"{path}{place}: a quotation mark is out of place") from None
    rows = rows.with_row_index("line", layout.first + 1)
    return [Table(path, layout.names, layout.title, separator, rows)]


def _likeliest(layouts: dict[str, Layout]) -> str:
    """Spaces split any line into something, so they must do better than the others to count."""
    return max(layouts, key=lambda mark: (layouts[mark].fit[:2], mark != " ", layouts[mark].fit))


def _records(lines: list[str]) -> list[str]:
    """A quoted cell may run over a few lines. They are joined to its first, and left empty."""
    records = list(lines)
    for first, line in enumerate(records):
        if line.count('"') % 2 and re.search(r'(^|[,;\t|])"', line):
            rest = records[first + 1 : first + 10]
            count = next((n for n, later in enumerate(rest, 1) if later.count('"') % 2), 0)
            records[first : first + count + 1] = [" ".join([line, *rest[:count]]), *[""] * count]
    return records


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    cut = line[: csv.field_size_limit()]
    return next(csv.reader([cut], delimiter=separator, skipinitialspace=True), [])


def _sheets(path: Path, wanted: str | None) -> list[Table]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        names = [n for n in book.sheet_names if not wanted or n.lower() == wanted.lower()]
        if wanted and not names:
            raise BadInput(f"{path}: no sheet '{wanted}'; {suggestion(wanted, book.sheet_names)}")
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise BadInput(f"{path}: not a workbook that can be read: {cause}") from None
    tables = []
    for name, cells in sheets.items():
        head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
        if layout := find_layout(head):
            width = _checked_width(path, layout)
            rows = cells.select(pl.nth(i).alias(str(i)) for i in range(width))
            rows = rows.with_row_index("line", 1)[layout.first :]
            place = path.with_name(f"{path.name} [{name}]") if len(sheets) > 1 else path
            tables.append(Table(place, layout.names, layout.title, "", rows, name))
    return tables


def _checked_width(path: Path, layout: Layout) -> int:
    if len(layout.names) > MAX_COLUMNS:
        raise BadInput(f"{path}: more than {MAX_COLUMNS:,} columns")
    return len(layout.names)
