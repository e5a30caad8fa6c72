"""TRC marker files, as motion-capture systems write them and spreadsheets save them."""

import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.formats.markers import METRES_PER_UNIT, Markers, hide_unseen
from posecore.errors import UserError, reading

SIZE_LIMIT = 2_000_000_000
_HEADER_LINES = 50
_NAMES_ROW = re.compile(r'\s*"?frame ?#"? *([\t,; ])', re.IGNORECASE)


def read_trc(path: Path) -> Markers:
    with reading(path, "a TRC file", SIZE_LIMIT):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        separator = next((match[1] for line in lines[:_HEADER_LINES] if (match := _NAMES_ROW.match(line))), None)
        if separator is None:
            raise UserError(f"{path} has no row that begins with `Frame#`. Export it as TRC, in UTF-8.")
        unended = bool(lines[-1].strip())
        lines = [line for line in lines if line.strip(' \t,;"')]
        header = [_cells(line, separator) for line in lines[:_HEADER_LINES]]
        names_row = next(index for index, line in enumerate(lines) if _NAMES_ROW.match(line))
        settings = _settings(path, header[:names_row])
        names = header[names_row][2:]
        # Skips the row of X1, Y1, Z1.
        rows = list(itertools.dropwhile(lambda line: not re.match(r'\s*"?-?\d', line), lines[names_row + 1 :]))
        expected = int(_number(settings.get("numframes", "1")))
        if len(rows) < max(expected, 1):
            raise UserError(f"{path} is cut: it has {len(rows)} of its {expected} frames. Copy or export it again.")
        if unended and rows[-1].count(separator) < 1 + 3 * len(names):
            raise UserError(f"{path} is cut in its last row. Copy or export it again.")
        table = _numbers(path, rows, separator, 2 + 3 * len(names))
        frame_rate = _number(settings["datarate"])
        slots = _frame_slots(path, table[:, 0], table[:, 1], frame_rate)
        positions = np.full((slots[-1] + 1, len(names), 3), np.nan)
        positions[slots] = table[:, 2:].reshape(len(table), -1, 3) * METRES_PER_UNIT[settings["units"]]
    return Markers(path, names, hide_unseen(positions), frame_rate, float(table[0, 1]))


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator)) if cell.strip()]


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _settings(path: Path, header: list[list[str]]) -> dict[str, str]:
    for keys, values in itertools.pairwise(header):
        settings = {key.lower(): value.lower() for key, value in zip(keys, values, strict=False)}
        if "datarate" in settings and "units" in settings:
            if settings["units"] not in METRES_PER_UNIT:
                raise UserError(f"{path} gives its unit as '{settings['units']}'. It must be m, cm or mm.")
            return settings
    raise UserError(f"{path} does not state its DataRate and Units above the marker names. Export it as TRC again.")


def _numbers(path: Path, rows: list[str], separator: str, columns: int) -> np.ndarray:
    if separator == " " and any(len(row.split()) != columns for row in rows):
        raise UserError(f"{path} is separated by spaces and has blank cells, so its columns are unclear. Use tabs.")
    if separator == ",":  # A decimal comma can then stand only in a quoted cell.
        text = re.sub(r'"([^",]*),([^",]*)"', r"\1.\2", "\n".join(rows))
    else:
        text = "\n".join(rows).replace(",", ".")
    widest = max(columns, *(row.count(separator) + 1 for row in rows))
    table = pd.read_csv(
        io.StringIO(text), sep=r"\s+" if separator == " " else separator, names=range(widest), skipinitialspace=True
    )
    numbers = table.apply(pd.to_numeric, errors="coerce")
    for row, column in np.argwhere((numbers.isna() & table.notna()).to_numpy()):
        raise UserError(f"{path}: '{table.iloc[row, column]}' in data row {row + 1}, column {column + 1} is no number.")
    if numbers.iloc[:, columns:].notna().to_numpy().any():
        raise UserError(f"{path} has more columns of numbers than its marker names account for. Export it again.")
    return numbers.iloc[:, :columns].to_numpy(np.float64)


def _frame_slots(path: Path, numbers: np.ndarray, times: np.ndarray, frame_rate: float) -> np.ndarray:
    """Each row's frame, counted from the first. Rows that were left out become gaps."""
    slots = numbers - numbers[0]
    if not (np.diff(slots) >= 1).all() or not slots[-1] < 100 * len(slots):
        raise UserError(f"{path}: the Frame# column must rise from row to row. Export it again.")
    if not frame_rate > 0 or abs(times[-1] - times[0] - slots[-1] / frame_rate) > 0.02 * slots[-1] / frame_rate + 0.01:
        raise UserError(
            f"{path}: the Time column does not agree with a DataRate of {frame_rate:g}. Correct one of them."
        )
    return slots.astype(int)
