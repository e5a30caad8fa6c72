"""`report.html`: the whole report in one file, but for motion and pictures that may not be passed on."""

import base64
import hashlib
import re
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from results import charts, style, tables
from results.excerpts import TURN_DEGREES, Excerpt, Excerpts, Joints
from results.published import published_tables
from results.statements import method, statements
from results.text import Table
from results.verdict import Verdict, Verdicts, best_in_training

PAGE_FILE, POSES_FILE = "report.html", "report-poses.js"
_MISSING = np.iinfo(np.int16).min
# fmt: off
_FIGURE = [
    (50, 100), (38, 102), (36, 142), (35, 182), (62, 102), (64, 142), (65, 182), (50, 72), (50, 44), (50, 28), (50, 11),
    (70, 46), (82, 74), (88, 102), (30, 46), (18, 74), (12, 102),
]
"""Someone who faces the reader, on whom `wta`'s winners are marked."""
# fmt: on


def page_files(
    verdicts: Verdicts,
    excerpts: Excerpts,
    protocol: list[Table],
    provenance: list[Table],
    stills_note: str,
    private: bool,
) -> dict[str, str | None]:
    """The page and, where the motion is `private`, the file beside it that holds what the viewer plays."""
    study, table, script = verdicts.study, verdicts.table, _asset("viewer.js")
    lifters = [_viewed(each, verdicts, excerpts[each.column.title]) for each in verdicts.each]
    poses = htmlsafe_json_dumps({"lifters": lifters, "bones": style.BONES, "missing": _MISSING})
    # Both files bear it, so that a page never plays another report's poses.
    stamp = hashlib.sha256(poses.encode()).hexdigest()[:32]
    poses_script = f'window.poses = {{ "{stamp}": {poses} }};'
    page = (
        _templates()
        .get_template("report.html")
        .render(
            study=study,
            table=table,
            verdicts=verdicts,
            statements=statements(verdicts),
            method=method(verdicts),
            published=published_tables(table),
            protocol=protocol,
            provenance=provenance,
            stills_note=stills_note,
            baseline_2d=best_in_training([each for each in study.inputs if each.is_estimator]),
            colours=style.input_colours(study),
            stamp=stamp,
            poses_file=POSES_FILE,
            poses_script=None if private else Markup(poses_script),
            stylesheet=Markup(_asset("report.css")),
            script=Markup(script),
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
    )
    return {POSES_FILE: poses_script if private else None, PAGE_FILE: page}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"charts": charts, "style": style, "tables": tables, "figure": _FIGURE, "turn": TURN_DEGREES}
    templates.filters["minus"] = _with_minus_signs
    templates.filters["signed"] = lambda value: _with_minus_signs(f"{value:+.2f}")
    templates.filters["tick"] = lambda value: _with_minus_signs(f"{value:g}")
    return templates


def _with_minus_signs(text: str) -> str:
    return re.sub(r"(?<![^\s(])-(?=\d)", "\N{MINUS SIGN}", text)


def _asset(name: str) -> str:
    templates = _templates()
    assert templates.loader is not None
    return templates.loader.get_source(templates, name)[0]


def _viewed(verdict: Verdict, verdicts: Verdicts, excerpts: list[Excerpt]) -> dict[str, Any]:
    """What the viewer shows for one lifter. It opens on the input that is most worth seeing beside the baseline."""
    names = [each.name for each in verdicts.table.inputs if each.name in verdict.column.runs]
    nearest = verdict.winner or min(verdict.contrasts, key=lambda each: each.difference, default=None)
    return {
        "inputs": names,
        "baseline": verdict.baseline.name if verdict.baseline else None,
        "opening": nearest.input.name if nearest else names[0],
        "excerpts": [
            {
                "sequence": excerpt.sequence,
                "frames": [excerpt.frames.start, excerpt.frames.step, len(excerpt.frames)],
                "key": excerpt.key,
                "rate": excerpt.frame_rate,
                "worstOf": excerpt.worst_of,
                "still": excerpt.still and f"data:image/jpeg;base64,{_base64(excerpt.still)}",
                "truth": _packed(excerpt.truth),
                "tracks": [[name, _packed(track)] for name, track in excerpt.tracks.items()],
            }
            for excerpt in excerpts
        ],
    }


def _packed(track: Joints) -> str:
    """For each frame 86 little-endian 16-bit numbers: the pose in mm, the keypoints in thousandths, the error in mm."""
    frames = len(track.errors)
    values = np.column_stack(
        [1000 * track.poses.reshape(frames, -1), 1000 * track.keypoints.reshape(frames, -1), track.errors]
    )
    numbers = np.where(np.isnan(values), _MISSING, values.round().clip(_MISSING + 1, -1 - _MISSING))
    return _base64(numbers.astype("<i2").tobytes())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
