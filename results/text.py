"""CSV and Markdown in which users' names stay text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

Cell = str | int | float | None


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]], number_format: str = ".3f") -> str:
    def written(cell: Cell) -> Cell:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else format(cell, number_format)
        # A spreadsheet would run these as formulas; it takes a leading apostrophe to mean text.
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(written, row) for row in (header, *rows))
    return text.getvalue()


def markdown_text(text: str) -> str:
    """Escape what Markdown or the HTML in it would act on. An underscore within a word is safe."""
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(header: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int) -> str:
    rule = ["---:" if index >= numbers_from else "---" for index in range(len(header))]
    head, *body = ([markdown_text(cell) for cell in row] for row in (header, *rows))
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))
