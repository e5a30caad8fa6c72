"""Telling that a step is done without doing it: preparing or importing again reads gigabytes."""

from pathlib import Path

from pipeline.experiments.steps import Merging, Prepare, Step
from pipeline.workspace import Workspace
from pipeline.workspace.storage import digest
from posecore.files import write_text


def is_done(workspace: Workspace, step: Step) -> bool:
    """Whether the step ran with these settings and files, and what it made is still current and fresh."""
    if not workspace.is_prepared:
        return False
    receipt = _receipt(workspace, step)
    return receipt.exists() and receipt.read_text() == _outcome(workspace, step)


def note_done(workspace: Workspace, step: Step) -> None:
    if outcome := _outcome(workspace, step):
        write_text(_receipt(workspace, step), outcome)


def _receipt(workspace: Workspace, step: Step) -> Path:
    candidates = []
    if isinstance(step, Merging) and not step.members:  # Any other estimator may change the choice.
        estimators = (each for each in workspace.inputs() if each.record.kind != "merged")
        candidates = [(each.fingerprint, each.record.fine_tuned, workspace.input_problem(each)) for each in estimators]
    files = [_listing(path) for path in step.files]
    return workspace.folder / "receipts" / digest(step.title, step.model_dump(mode="json"), files, candidates)


def _listing(path: Path) -> list[tuple[str, int, int]]:
    files = sorted(each for each in (path, *_below(path)) if each.is_file())
    return [(str(each), (status := each.stat()).st_size, status.st_mtime_ns) for each in files]


def _below(folder: Path) -> list[Path]:
    """Data sets are often put together from links, which `rglob` does not follow."""
    found, waiting, seen = [], [folder], set()
    while waiting:
        current = waiting.pop()
        if current.is_dir() and current.resolve() not in seen:
            seen.add(current.resolve())
            children = sorted(current.iterdir())
            found += children
            waiting += children
    return found


def _outcome(workspace: Workspace, step: Step) -> str | None:
    dataset = workspace.dataset
    if isinstance(step, Prepare):
        videos = (each.video for each in dataset.sequences if each.video)
        if workspace.dataset_problem() or any(each.has_changed() or not each.path.exists() for each in videos):
            return None
        return dataset.fingerprint
    made = [workspace.find_input(name) for name in step.makes(dataset)]
    fresh = [each for each in made if each and not workspace.input_problem(each)]
    return digest([(each.fingerprint, each.record.fine_tuned) for each in fresh]) if len(fresh) == len(made) else None
