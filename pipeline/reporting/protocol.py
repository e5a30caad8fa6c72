"""The table that a data set's own papers print."""

from dataclasses import replace

import numpy as np

from pipeline.datasets.kinds import Protocol
from results.comparison import Comparison
from results.text import Table, Value


def protocol_table(protocol: Protocol, table: Comparison) -> tuple[Table, list[list[Value]]]:
    """With a row for each cell; and its numbers unrounded."""
    scorer = table.study.scorer
    pck, auc, mpjpe = (scorer.metrics[name] for name in ("pck", "auc", "mpjpe_frames"))
    settings = np.array([protocol.settings.get(part.subject, "others") for part in scorer.parts])
    scores = {str(name): (pck, settings == name) for name in dict.fromkeys(settings)} | {
        "PCK": (pck, None),
        "AUC": (auc, None),
        "PCK (17)": (replace(pck, joints=None), None),
        "AUC (17)": (replace(auc, joints=None), None),
        "MPJPE": (mpjpe, None),
    }
    rows: list[list[Value]] = []
    for cell in table.cells:
        values = [
            [scorer.score(each, run.totals[each.name], parts) for each, parts in scores.values()] for run in cell.runs
        ]
        column = cell.column.summary
        recipe = cell.column.title.removeprefix(column.lifter).strip()[1:-1]
        rows.append([cell.input.name, column.lifter, recipe, *np.mean(values, axis=0).tolist(), column.remark])
    caption = (
        f"{protocol.name}'s protocol, on {sum(part.frames for part in scorer.parts):,} valid frames: PCK at 150 mm by "
        f"setting and in all, and AUC, in % over {len(protocol.pck_joints)} joints; both again over 17; MPJPE in mm "
        "over 17. Each is the mean of the seeds."
    )
    header = ["Input", "Lifter", "Recipe", *scores, "Remark"]
    return replace(Table.of_cells(caption, header, rows), notes=table.leaks()), rows
