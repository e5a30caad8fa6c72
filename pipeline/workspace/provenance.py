"""What a result came from."""

import sys
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue

from pipeline.workspace.storage import Record, digest
from posecore.files import sha256

METHOD_REVISIONS = {"extract": 1, "import": 1, "finetune": 1, "merge": 1, "lift": 1}
"""A release that changes a stage's numbers raises its revision, which makes the stage's results stale."""
_LIBRARIES = {"numpy": "numpy", "torch": "torch", "timm": "timm", "opencv": "cv2", "av": "av"}


@cache
def _content_hash(path: Path, size: int, modified: int, changed: int) -> str:
    """Staleness is asked many times in one command, and weights take seconds to read."""
    return sha256(path)


class FileStamp(Record):
    """A file outside the workspace, as it was when it was used."""

    path: Path
    size: int
    modified: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        absolute = path.parent.resolve() / path.name  # A link keeps the name that the user knows.
        return cls(path=absolute, size=status.st_size, modified=status.st_mtime_ns, sha256=sha256(path))

    def has_changed(self) -> bool:
        """Whether other content now stands at the path. A file that was only moved away spoils no result."""
        if not self.path.is_file():
            return False
        status = self.path.stat()
        if status.st_size != self.size or status.st_mtime_ns == self.modified:
            return status.st_size != self.size
        return _content_hash(self.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) != self.sha256

    @property
    def label(self) -> str:
        return f"{self.path.name} (SHA-256 {self.sha256[:8]})"


class Provenance(Record):
    stage: str
    revision: int
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    inputs: dict[str, str] = Field(default_factory=dict)
    """The fingerprint of each input that was read."""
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
        return next((f"{stamp.path} changed" for stamp in self.files.values() if stamp.has_changed()), None)

    def computed_in(self, arithmetic: str, device: str) -> Self:
        return self.model_copy(update={"arithmetic": sorted({*self.arithmetic, f"{arithmetic}; {device}"})})

    def with_files_of(self, other: Self) -> Self:
        """The same result, asked for again with the same files, which may have moved."""
        return self.model_copy(update={"files": other.files})
