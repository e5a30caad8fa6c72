"""Tables of numbers, as programs write them and as spreadsheets save them again."""

import csv
import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pipeline.formats.clips import JOINT_LIMIT, PEOPLE_LIMIT
from posecore.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt")
_HEADER_LINES = 50
_COLUMN_LIMIT = 3 * JOINT_LIMIT + 150 * PEOPLE_LIMIT
_LINE_LIMIT = 4_000_000


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    head: list[list[str]]
    """The cells of each line, down to the last one of the header."""
    decimal: str

    @classmethod
    def open(cls, path: Path, last_header_line: str, described: str) -> Self:
        """`last_header_line` is a pattern, and `described` says in words what it matches."""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = [file.readline(_LINE_LIMIT) for _ in range(2 * _HEADER_LINES)]
        last = next((i for i in range(_HEADER_LINES) if re.search(last_header_line, lines[i], re.IGNORECASE)), None)
        if last is None:
            raise UserError(f"{path} has no row {described}. Save it as CSV in UTF-8, with its header.")
        separator = max(",;\t|", key=lines[last].count)
        head = [
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
            for line in lines[: last + 1]
        ]
        while not head[-1][-1]:
            head[-1].pop()
        if len(head[-1]) > _COLUMN_LIMIT:
            raise UserError(f"{path} has {len(head[-1]):,} columns, past the limit of {_COLUMN_LIMIT:,}.")
        # A name may hold a comma, so only a cell that is a number counts.
        cells = itertools.chain.from_iterable(line.split(separator) for line in lines[last + 1 :])
        has_commas = any(
            re.fullmatch(r'[\s"]*-?\d+,\d+(e[-+]?\d+)?[\s"]*', cell, re.I) for cell in cells if "," in cell
        )
        return cls(path, separator, head, "," if has_commas else ".")

    def rows(self, numbers: list[int], texts: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return those columns of the rows below the header, as float64 and as strings. Empty rows are left out."""
        width = len(self.head[-1])
        self._check_last_row(width)
        table = pd.read_csv(
            self.path,
            sep=self.separator,
            decimal=self.decimal,
            skiprows=len(self.head),
            names=range(width + 1),  # One more, in which a row that is too long shows.
            index_col=False,
            skipinitialspace=True,
            converters=dict.fromkeys(texts, str.strip),
            encoding_errors="replace",
        )
        if table[width].notna().any():
            raise UserError(f"{self.path} has rows with more cells than its header. Check its separators.")
        for column, kind in enumerate(table.dtypes):
            if kind.kind not in "if" and column in numbers:
                table[column] = self._as_numbers(table[column])
        values, words = table[numbers].to_numpy(np.float64), table[texts].to_numpy(object)
        filled = ~np.isnan(values).all(axis=1)
        return (values, words) if filled.all() else (values[filled], words[filled])

    def _check_last_row(self, width: int) -> None:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 40 * width - 1000))
            last = re.split(rb"[\r\n]", file.read())[-1]
        if last.strip() and last.count(self.separator.encode()) < width - 1:
            raise UserError(f"{self.path} is cut in its last row. Copy or export it again.")

    def _as_numbers(self, cells: pd.Series) -> pd.Series:
        text = cells.astype(str).str.strip().str.replace(self.decimal, ".").where(cells.notna())
        numbers = pd.to_numeric(text, errors="coerce")
        for row in np.flatnonzero(numbers.isna() & text.notna() & (text != ""))[:1]:
            raise UserError(
                f"{self.path}: '{str(cells.iloc[row])[:40]}' in data row {row + 1}, column {cells.name + 1} is no "
                f"number. Write numbers like 1234{self.decimal}5, and nothing below the table."
            )
        return numbers
