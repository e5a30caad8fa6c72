"""The folder that holds a study: what is stored, what it came from, and what is stale. See `docs/workspace.md`."""

from pathlib import Path

from pipeline.workspace.root import FORMAT_VERSION, Marker, Workspace
from posecore.errors import UserError

__all__ = ["Workspace", "open_workspace"]


def open_workspace(folder: Path | str) -> Workspace:
    """Refuse a newer format, and bring an older one up to today's."""
    workspace = Workspace(folder)
    if workspace.folder.is_file():
        raise UserError(f"{folder} is a file. Give --workspace a folder.")
    if not workspace.marker_file.exists():
        return workspace
    marker = Marker.read(workspace.marker_file)
    if not 1 <= marker.format <= FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {marker.format}, and this release reads versions up to {FORMAT_VERSION}. "
            "Upgrade liftbench; nothing was changed."
        )
    if marker.format < FORMAT_VERSION or marker.is_migrating:
        from pipeline.workspace.migration import migrate

        migrate(workspace.folder)
    return workspace
