"""`report`: the tables, the verdict, the page and the figures, from every run that is up to date."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.console import count, say, show_table
from pipeline.datasets.protocols import protocol_table
from pipeline.reporting.clips import ClipCutter
from pipeline.reporting.origins import PROVENANCE_FILE, provenance_tables, provenance_text
from pipeline.reporting.study import FreshWork
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset
from pipeline.workspace.storage import digest
from posecore.errors import UserError
from posecore.files import whole_file
from results import tables
from results.clips import Clips
from results.comparison import Comparison
from results.files import FIGURE_FILES, protocol_files, report_files
from results.page import page
from results.statements import method, statements
from results.text import Table
from results.verdict import Verdicts

PAGE_FILE, FIGURES_FOLDER = "report.html", "figures"
_FIGURES_STAMP = ".drawn-from"


def report(workspace: Workspace, figures: bool = False, frames: bool | None = None) -> None:
    """Write the report, and print its tables and verdict.

    Only `figures` draws the PDF and PNG files and takes frames from the videos, which costs seconds.
    `frames` overrides whether the page may show the data set's pictures.
    """
    written = _write(workspace, figures, frames)
    verdicts = written.verdicts
    for table in (verdicts.table.table(), *written.protocol, *tables.differences(verdicts)):
        say(f"\n{table.caption}")
        show_table(table.header, table.rows, table.numbers_from)
        for note in table.notes:
            say(f"- {note}")
    if written.stale_runs:
        say(f"Left out: {count(written.stale_runs, 'stale run')}; `liftbench status` says why.")
    more = "" if written.has_figures else " For figures as PDF and PNG, run `liftbench report`."
    say(f"\nOpen {workspace.results / PAGE_FILE}; the tables and scores are beside it.{more}")
    say(" ".join(["\nVerdict.", *method(verdicts)]))
    for each in statements(verdicts):
        say(f"\n{each.lifter}: {each.sentence}")
        for detail in each.details:
            say(f"  {detail}")


def illustrate(workspace: Workspace) -> None:
    """Add the figures and the video frames to a report that has been printed already."""
    _write(workspace, figures=True, frames=None)
    say(f"\nOpen {workspace.results / PAGE_FILE}. The figures are in {workspace.results / FIGURES_FOLDER}.")


@dataclass(frozen=True)
class _Written:
    verdicts: Verdicts
    protocol: list[Table]
    stale_runs: int
    has_figures: bool


def _write(workspace: Workspace, figures: bool, frames: bool | None) -> _Written:
    """Bring the files under `results/` up to date."""
    if not workspace.results.exists():
        fresh_work(workspace)  # So that a refusal leaves no lock file behind.
    with workspace.lock("results", "the report"):
        work = fresh_work(workspace)
        verdicts = Verdicts(Comparison(work.study))
        protocol, files = [], {}
        if own := protocol_table(work.dataset, work.runs):
            protocol = [Table.of_cells(own.caption, own.header, own.rows)]
            files = protocol_files(own.name, protocol[0], own.rows)
        files |= report_files(verdicts, protocol)
        withheld, cutter = _why_no_frames(work.dataset, frames), ClipCutter(work, verdicts)
        if not withheld and (figures or frames):
            cutter.take_stills()
        clips = cutter.clips(stills=not withheld)
        files[PAGE_FILE] = page(verdicts, clips, protocol, provenance_tables(work), withheld)
        # The provenance goes last: `status` takes it as the sign that the files before it are up to date.
        files[PROVENANCE_FILE] = provenance_text(work)
        numbers = digest([text for name, text in files.items() if name.endswith((".csv", ".json"))])
        has_figures = _keep_figures(workspace.results / FIGURES_FOLDER, numbers)
        if figures and not has_figures:
            _draw_figures(workspace.results / FIGURES_FOLDER, numbers, verdicts, clips)
        for name, text in files.items():
            _update(workspace.results / name, None if text is None else text.encode())
    return _Written(verdicts, protocol, len(work.all_runs) - len(work.runs), figures or has_figures)


def fresh_work(workspace: Workspace) -> FreshWork:
    workspace.fresh_dataset()
    work = FreshWork(workspace)
    if not work.runs:
        stale = f"All {count(len(work.all_runs), 'run')} are stale; `liftbench status` says why"
        raise UserError(f"{stale if work.all_runs else 'Nothing has been scored'}. Run `liftbench lift` first.")
    return work


def _keep_figures(folder: Path, numbers: str) -> bool:
    """Whether the figures are all there and show these numbers. If not they are removed, lest an old one be used."""
    stamp = folder / _FIGURES_STAMP
    drawn_from, *names = stamp.read_text().split("\n") if stamp.exists() else [""]
    if drawn_from == numbers and all((folder / name).exists() for name in names):
        return True
    for name in (_FIGURES_STAMP, *FIGURE_FILES):
        _update(folder / name, None)
    return False


def _draw_figures(folder: Path, numbers: str, verdicts: Verdicts, clips: Clips) -> None:
    from results.figures import figure_files

    drawn = dict(figure_files(verdicts, clips))
    for name, content in (drawn | {_FIGURES_STAMP: "\n".join([numbers, *drawn]).encode()}).items():
        _update(folder / name, content)


def _why_no_frames(dataset: Dataset, asked: bool | None) -> str:
    """What the page says where it shows no video frames; empty where it may show them."""
    if asked is not None:
        return "" if asked else "Video frames were left out."
    if not any(each.video for each in dataset.split("test")):
        return "The data set has no videos."
    how = "the option --frames of liftbench report adds them."
    if dataset.record.licensed:
        return f"The data set is licensed, so its video frames are left out; {how}"
    return f"Video frames are left out, since they show your participants; {how}" * (dataset.record.kind == "lab")


def _update(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif not path.is_file() or path.read_bytes() != content:
        with whole_file(path) as scratch:
            scratch.write_bytes(content)
