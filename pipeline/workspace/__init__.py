"""The folder that holds a study: its data set, inputs, runs and results. `docs/workspace.md` gives the format."""

from pipeline.workspace.root import Workspace

__all__ = ["Workspace"]
