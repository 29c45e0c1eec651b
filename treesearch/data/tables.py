"""CSV and xlsx tables as people save them: any usual separator, titles and blank rows."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

from search_spaces.user_input import check_count, check_file, read_text
from treesearch.data import limits
from treesearch.data.clips import DAMAGED_ZIP
from treesearch.errors import UserError

if TYPE_CHECKING:
    import pandas

Row = tuple[int, list[str]]
"""A row's number in its file, from 1, and its cells without the spaces around them."""

WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *WORKBOOKS)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
"""A number whose comma may mark either decimals or thousands."""
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_LAST_LINE = "\ufffe"


class NoHeader(UserError):
    """No row of the table is the header that was looked for."""


@dataclass(frozen=True, slots=True, eq=False)
class Held:
    """A DataFrame, which is read as its file would be."""

    frame: pandas.DataFrame

    def __str__(self) -> str:
        return "The DataFrame"


Table = Path | Held


def read_table(path: str | Path, required: Sequence[str]) -> pandas.DataFrame:
    """Read the table whose header has the `required` columns, as strings under lower-case names.

    An empty cell is "". The index holds each row's number in the file, for messages.
    """
    path = Path(path)
    wanted = {name.lower() for name in required}

    def is_header(cells: list[str]) -> bool:
        return wanted <= {cell.lower() for cell in cells} if wanted else sum(map(bool, cells)) > 1

    return as_frame(path, *find_table(path, is_header, f"the columns {', '.join(required)}"))


def as_frame(path: Table, header: list[str], rows: Iterable[Row]) -> pandas.DataFrame:
    """The rows as `read_table` gives them. Accents are composed, as macOS does not do."""
    import pandas

    names = [cell.lower() for cell in header]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path} has two columns called {repeated[0]!r}. Rename or delete one.")
    records = {}
    for number, cells in rows:
        if any(cells[len(names) :]):
            raise UserError(
                f"{path}, row {number}: there are more cells than the header has columns. "
                "Put quotes around a value that holds the separator."
            )
        if [cell.lower() for cell in cells] != names:
            padded = (cells + [""] * len(names))[: len(names)]
            records[number] = [unicodedata.normalize("NFC", cell) for cell in padded]
        check_count(len(records), limits.CLIPS, f"rows in {path}", "Split the table.")
    table = pandas.DataFrame(list(records.values()), list(records), names, dtype=str)
    return table[[name for name in names if name]]


def find_table(
    path: Table, is_header: Callable[[list[str]], bool], expected: str
) -> tuple[list[str], Iterator[Row]]:
    """Return the first row that `is_header` accepts and the rows below it that are not blank."""
    widest: list[str] = []
    for rows in readings(path):
        for _, cells in islice(rows, _TITLE_ROWS):
            if is_header(cells):
                return cells, rows
            widest = max(widest, cells, key=len)
    found = f"it has {', '.join(widest)[:200]!r}" if widest else "it is empty"
    raise NoHeader(f"{path} needs a header row with {expected}, but {found}.")


def readings(path: Table) -> Iterator[Iterator[Row]]:
    """The rows that are not blank: of each sheet, or as split by each separator in turn."""
    ways: Iterable[Iterable[Row]]
    if isinstance(path, Held):
        ways = [_frame_rows(path.frame)]
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is in a format that cannot be read. Save it as xlsx or CSV.")
    else:
        ways = _sheets(path) if path.suffix.lower() in WORKBOOKS else _separated(path)
    for way in ways:
        stripped = ((number, [cell.strip() for cell in cells]) for number, cells in way)
        yield (row for row in stripped if any(row[1]))


def whole_number(cell: str, what: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,12})([.,]0{1,2})?", cell)):
        raise UserError(f"{what} is {cell!r}. Give a whole number, as plain digits.")
    return int(match[1])


def _frame_rows(frame: pandas.DataFrame) -> Iterator[Row]:
    """Rows are numbered from 0, as pandas does."""
    frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
    for level in range(frame.columns.nlevels):
        yield 0, [str(name) for name in frame.columns.get_level_values(level)]
    cells = frame.astype(object).where(frame.notna(), "")
    for number, values in enumerate(cells.itertuples(index=False, name=None)):
        yield number, [str(value) for value in values]


def _separated(path: Path) -> Iterator[Iterable[Row]]:
    """The file as read with each separator in turn."""
    text = read_text(path, limits.TEXT_BYTES)
    for separator in _SEPARATORS:
        yield _split(path, text, separator)


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = (match.group() for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    # Only a quote that is never closed makes the last line part of another row.
    reader = csv.reader(chain(lines, [_LAST_LINE]), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells == [_LAST_LINE]:
                return
            if cells and cells[-1].endswith(_LAST_LINE):
                raise csv.Error("a quote is never closed")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, row {number}: {error}. Check its quotes.") from error


def _sheets(path: Path) -> Iterator[Iterable[Row]]:
    import openpyxl

    with _reading_workbook(path), warnings.catch_warnings(action="ignore"):
        check_file(path, limits.WORKBOOK_BYTES)
        book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        yield _sheet_rows(path, sheet)


def _sheet_rows(path: Path, sheet: Any) -> Iterator[Row]:
    # Some programs write a wrong size into the sheet.
    sheet.reset_dimensions()
    with _reading_workbook(path):
        for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield number, ["" if value is None else str(value) for value in values]


@contextmanager
def _reading_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except (*DAMAGED_ZIP, KeyError, OSError, ParseError, RuntimeError, TypeError) as error:
        raise UserError(f"{path} cannot be read as a workbook: {error}.") from error
