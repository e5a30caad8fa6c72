"""CSV, Markdown and LaTeX in which users' names stay text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

Value = str | bool | int | float | None
Numbers = tuple[Sequence[str], list[list[Value]]]
"""A header, and rows whose numbers are still numbers."""
_MOST_LEVEL_TITLES = 10
"""A LaTeX table with more columns gets upright titles, or it would be shrunk past reading."""
# Brackets and stars would be read as options of the line break before them, and some pairs of marks as ligatures.
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"±": r"$\pm$"}
)


@dataclass(frozen=True)
class Table:
    """One table for the terminal, Markdown, LaTeX and HTML."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numbers_from: int = 1
    notes: list[str] = field(default_factory=list)
    standings: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """By row and column, "best" or "contender"."""

    @classmethod
    def of_cells(cls, caption: str, header: list[str], cells: Sequence[Sequence[Value]]) -> "Table":
        rows = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row] for row in cells]
        return cls(caption, header, rows, [isinstance(cell, float) for cell in cells[0]].index(True))

    def marked(self, best: str, contender: str) -> "Table":
        """With the standings written into the rows, by a format for each."""
        formats, rows = {"best": best, "contender": contender}, [list(row) for row in self.rows]
        for (row, column), standing in self.standings.items():
            rows[row][column] = formats[standing].format(rows[row][column])
        return replace(self, rows=rows, standings={})

    def markdown(self) -> str:
        body = as_markdown(self.header, self.marked("{} (best)", "{} (contender)").rows, self.numbers_from)
        notes = "".join(f"- {markdown_text(note)}\n" for note in self.notes)
        return "\n".join(filter(None, (f"{markdown_text(self.caption)}\n", body, notes)))

    def latex(self, label: str) -> str:
        """A `table` environment, which needs the packages booktabs and graphicx."""

        def line(cells: Sequence[str]) -> str:
            return " & ".join(cells) + r" \\"

        def cell(index: int, text: str) -> str:
            written = latex_text(text)
            return re.sub(r"(?<!\w)-(?=\d)", "$-$", written) if index >= self.numbers_from else written

        def title(index: int, text: str) -> str:
            upright = len(self.header) > _MOST_LEVEL_TITLES and index >= self.numbers_from
            return rf"\rotatebox{{90}}{{{latex_text(text)}}}" if upright else latex_text(text)

        alignment = "".join("r" if index >= self.numbers_from else "l" for index in range(len(self.header)))
        escaped = replace(self, rows=[[cell(*each) for each in enumerate(row)] for row in self.rows])
        key = ["Bold: the best. Underlined: the contenders, which the data cannot rule out as the best."]
        words = latex_text(" ".join(key * bool(self.standings) + self.notes))
        notes = [rf"\par\smallskip\raggedright\footnotesize {words}"] * bool(words)
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}}}",
            rf"\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line([title(*each) for each in enumerate(self.header)]),
            r"\midrule",
            *map(line, escaped.marked(r"\textbf{{{}}}", r"\underline{{{}}}").rows),
            r"\bottomrule",
            r"\end{tabular}}",
            *notes,
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Value]], number_format: str = "z.3f") -> str:
    def written(cell: Value) -> Value:
        if isinstance(cell, bool):
            return str(cell).lower()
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


def latex_text(text: str) -> str:
    return re.sub(r"([-',])(?=\1)", r"\1{}", " ".join(text.split()).translate(_LATEX))
