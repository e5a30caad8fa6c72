"""How a worker tells the command what it does: lines of JSON in a file, which needs no connection between them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError


class Entry(BaseModel):
    event: Literal["working", "done", "failed", "crashed"]
    key: str = ""
    share: float = 0
    cause: str = ""


class Journal:
    SUFFIX = ".journal"

    def __init__(self, log: Path) -> None:
        self._path, self._read = log.with_suffix(self.SUFFIX), 0

    def add(self, entry: Entry) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            # The first newline ends a line that a kill has cut, where a requeued task goes on in the same file.
            file.write(f"\n{entry.model_dump_json(exclude_defaults=True)}\n")

    def news(self) -> Iterator[Entry]:
        """The whole lines that were added since the last call."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._read)
                whole = file.read().rpartition(b"\n")[0]
        except FileNotFoundError:
            return
        self._read += len(whole)
        for line in filter(None, whole.split(b"\n")):
            with suppress(ValidationError):
                yield Entry.model_validate_json(line)
