"""What a result came from."""

import sys
from typing import Self

from pydantic import Field, JsonValue

from pipeline.workspace.stamps import FileStamp, first_changed
from pipeline.workspace.storage import Record, digest

METHOD_REVISIONS = {"extract": 1, "import": 1, "finetune": 1, "merge": 1, "lift": 1, "evaluate": 1}
"""A release that changes a stage's numbers raises its revision, which makes the stage's results stale."""
_LIBRARIES = {"numpy": "numpy", "torch": "torch", "timm": "timm", "opencv": "cv2", "av": "av"}


class Provenance(Record):
    stage: str
    revision: int
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    inputs: dict[str, str] = Field(default_factory=dict)
    """For each input that it was fitted on, the fingerprint of the training sequences."""
    files: dict[str, FileStamp] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    """For the record only: a library's upgrade does not throw days of work away."""
    arithmetic: list[str] = Field(default_factory=list)
    """Each precision, runtime and device that had a part. For the record too: work can resume on another machine."""

    @classmethod
    def of(cls, stage: str, **origins: object) -> Self:
        from importlib.metadata import version

        loaded = {name: sys.modules[module].__version__ for name, module in _LIBRARIES.items() if module in sys.modules}
        versions = {"liftbench": version("liftbench")} | {name: str(each) for name, each in loaded.items()}
        return cls.model_validate(origins | {"stage": stage, "revision": METHOD_REVISIONS[stage], "versions": versions})

    @property
    def fingerprint(self) -> str:
        hashes = {role: stamp.sha256 for role, stamp in self.files.items()}
        return digest(self.stage, self.revision, self.settings, self.inputs, hashes)

    def outdated(self) -> str | None:
        """Why the method or a file has moved on since, if one has."""
        if self.revision != METHOD_REVISIONS[self.stage]:
            return f"this release computes `{self.stage}` differently"
        changed = first_changed(self.files.values())
        return f"{changed} changed" if changed else None

    def computed_in(self, arithmetic: str, device: str) -> Self:
        return self.changed(arithmetic=sorted({*self.arithmetic, f"{arithmetic}; {device}"}))
