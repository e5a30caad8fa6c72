"""Where a command may write a file that the user names."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pipeline.workspace.root import DEFAULT_FOLDER, MARKER_FILE, OWN_NAMES, Workspace
from pipeline.workspace.stamps import FileStamp
from posecore.errors import UserError


def check_outputs(
    paths: Iterable[Path], overwrite: bool, workspace: Path | None = None, read: Iterable[Path | None] = ()
) -> None:
    """Refuse what could not be written or must not be replaced, so that it is known before the work.

    `read` are the files and folders that the command itself reads.
    """
    paths = list(paths)
    for path in paths:
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give --out the name of a file.")
        folder = next(each for each in path.absolute().parents if each.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UserError(f"{path} cannot be written: {folder} is no folder that you may write in. Change --out.")
        if _is_a_workspaces_own(path.resolve()):
            raise UserError(f"{path} is among a workspace's own files. Give --out another name.")
    if taken := [path for path in paths if path.exists() or path.is_symlink()]:
        _check_taken(taken, workspace, filter(None, read))
        if not overwrite:
            raise UserError(f"{taken[0]} exists. Give --out another name, or --overwrite to replace it.")


def _is_a_workspaces_own(path: Path) -> bool:
    """Under `results/`, the user's own files may lie beside the report's."""
    for folder in (each for each in path.parents if (each / MARKER_FILE).is_file()):
        top, *rest = path.relative_to(folder).parts
        if top in OWN_NAMES and (top != "results" or "/".join(rest) in Workspace(folder).report.written.files):
            return True
    return False


def _check_taken(paths: list[Path], named: Path | None, read: Iterable[Path]) -> None:
    reasons = dict.fromkeys(read, "is read by this command")
    around = {parent for path in paths for parent in path.resolve().parents}
    nearby = [each.parent for folder in around for each in _markers_at(folder)]
    for folder in {each.resolve() for each in (named or DEFAULT_FOLDER, DEFAULT_FOLDER, *nearby)}:
        with suppress(ValueError, OSError):  # Someone else's, or damaged.
            reasons |= dict.fromkeys(_sources(folder), f"is a source of the study in {folder}")
    by_file = {_identity(path): reason for path, reason in reasons.items() if path.exists()}
    for path in (each for each in paths if each.exists()):
        for each in (path, *path.resolve().parents):
            if reason := by_file.get(_identity(each)):
                raise UserError(f"{path} {reason}, and is never replaced. Give --out another name.")


def _markers_at(folder: Path) -> list[Path]:
    """A study's workspace usually lies beside its recordings, or beside their folder."""
    with suppress(OSError):
        return [*folder.glob(MARKER_FILE), *folder.glob(f"*/{MARKER_FILE}")]
    return []


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino


def _sources(workspace: Path) -> Iterator[Path]:
    """Every file that its records name. They are only searched, since the study need not be one that was asked for."""
    for pattern in ("dataset.json", "inputs/*/*/input.json", "columns/*/*/*.json"):
        for record in workspace.glob(pattern):
            parts: list[dict[str, object]] = []
            json.loads(record.read_bytes(), object_hook=parts.append)
            stamps = (FileStamp.model_validate(each, context=record) for each in parts if "modified" in each)
            yield from (stamp.path for stamp in stamps)
