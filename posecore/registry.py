"""Named things that this package or another one provides."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from posecore.errors import unknown_name


class Named(Protocol):
    @property
    def name(self) -> str: ...


Entry = TypeVar("Entry", bound=Named)


class Registry(Generic[Entry]):
    """Entries by name, in any letter case. Other packages add theirs through the entry-point `group`."""

    def __init__(
        self, kind: str, group: str, entries: Iterable[Entry], aliases: Mapping[str, str] | None = None
    ) -> None:
        self.kind = kind
        self.aliases = dict(aliases or {})
        self._group = group
        self._built_in = {entry.name: entry for entry in entries}

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        from importlib.metadata import entry_points  # Slow to import, and most commands never get here.

        added = (point.load() for point in entry_points(group=self._group))
        return self._built_in | {entry.name.lower(): entry for entry in added if entry.name not in self._built_in}

    def __getitem__(self, name: str) -> Entry:
        if (entry := self.get(name)) is None:
            raise unknown_name(self.kind, name, [*self.aliases, *self._entries])
        return entry

    def get(self, name: str) -> Entry | None:
        key = self.aliases.get(name.lower(), name.lower())
        # Built-in names never wait for other packages to be imported.
        return self._built_in.get(key) or self._entries.get(key)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())
