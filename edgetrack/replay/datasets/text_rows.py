"""Splitting of text files into cells and numbers, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAX_FILE_BYTES = 256 * 2**20  # VOT's masks are the largest, at a few MB per sequence
MAX_NUMBER = 1e9
MISSING_VALUES = {"nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-"}
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # not a spreadsheet's #DIV/0!
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
THOUSAND = re.compile(r"-?[1-9][.,]\d{3}")
PLAIN_NUMBER = rb"-?(?![1-9]\.\d{3}\b)\d{1,8}+(?:\.\d++)?+(?:e-\d++)?+"  # not a THOUSAND


def check_file_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, too large for a label file")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    check_file_size(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line_number, text in enumerate(file, 1):
            if "\0" in text:
                raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")
            yield line_number, text


def read_plain_table(path: Path, column_count: int) -> NDArray[np.float64] | None:
    """A fast path for files as programs write them. None if a row needs any interpretation."""
    check_file_size(path)
    data = path.read_bytes().lower().strip(b"\r\n")
    numbers, missing = (rb"[,\t ]".join([cell] * column_count) for cell in (PLAIN_NUMBER, b"nan"))
    if not re.fullmatch(rb"(?:(?:%b|%b)(?:\r?\n|\Z))++" % (numbers, missing), data):
        return None
    return np.array(data.replace(b",", b" ").split(), np.float64).reshape(-1, column_count)


@contextmanager
def locate_errors(path: Path, line_number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}, line {line_number}: {error}") from None


def find_delimiter(text: str) -> str | None:
    """The character that separates at least four cells, other than a space."""
    return next((delimiter for delimiter in ";\t|," if text.strip().count(delimiter) >= 3), None)


def split_cells(text: str, delimiter: str | None = None) -> list[str]:
    """A row's cells in lower case. Between semicolons or tabs, a comma is a decimal mark."""
    text = text.lower().replace("\N{MINUS SIGN}", "-").strip("\r\n\x1a")
    if not delimiter:
        if re.fullmatch(r"\s*(-?\d+,\d+\s+){3}-?\d+,\d+\s*", text):
            raise ValueError(
                "these could be four decimals or four points; use semicolons or commas"
            )
        delimiter = find_delimiter(text)
        if delimiter in (",", None):  # some benchmarks mix commas with spaces
            has_text = "," in text and re.search(r'[a-z] [a-z(]|"-?\d+,\d+"', text)
            delimiter = "," if has_text else None
    if delimiter:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = re.split(r"\s*[,;]\s*|\s+", text.strip())
    cells = [cell.strip().strip("\"'[]()") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str) -> float:
    if cell in MISSING_VALUES:
        return math.nan
    if not NUMBER.fullmatch(cell) or abs(number := float(cell.replace(",", "."))) > MAX_NUMBER:
        raise ValueError(f"{cell[:40]!r} is not a usable number" if cell else "a cell is empty")
    return number


def parse_coordinates(cells: Iterable[str]) -> list[float]:
    numbers = [parse_number(cell) for cell in cells]
    if 0 < sum(map(math.isnan, numbers)) < min(len(numbers), 4):
        raise ValueError("only part of the box is missing")
    return numbers


class DecimalSeparatorCheck:
    """1,026 and 1.026 may be thousands, unless another number shows the mark to be decimal."""

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()
        self._ambiguous_cells: dict[str, str] = {}

    def record_cells(self, cells: list[str], line_number: int) -> None:
        for mark in {".", ","} - self._decimal_marks:
            for cell in (cell for cell in cells if mark in cell and NUMBER.fullmatch(cell)):
                if THOUSAND.fullmatch(cell):
                    self._ambiguous_cells.setdefault(mark, f"line {line_number}: {cell}")
                else:
                    self._decimal_marks.add(mark)

    def raise_if_ambiguous(self, path: Path) -> None:
        if marks := self._ambiguous_cells.keys() - self._decimal_marks:
            raise ValueError(
                f"{path}, {self._ambiguous_cells[min(marks)]} could be a thousand or a fraction; "
                "save the numbers without a thousands separator"
            )
