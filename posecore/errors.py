"""The one error type for mistakes that a user can fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from posecore.files import NO_ROOM


class UserError(Exception):
    """A problem with what the user gave. The message names the file, the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Return the error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or '(none)'}.")


def listing(items: Iterable[str], most: int = 5, separator: str = ", ") -> str:
    """Join `items` for a message, cut short after `most`."""
    names = list(items)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_file(path: Path, kind: str, limit: int | None = None) -> None:
    """Refuse a path that is not a file with something in it, or that holds more than `limit` bytes."""
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of {kind}.")
    size = path.stat().st_size
    if size == 0:
        raise UserError(f"{path} is empty. Copy or export it again: {kind} is expected.")
    if limit is not None and size > limit:
        raise UserError(f"{path} has {size / 1e6:,.0f} MB, past the limit of {limit / 1e6:,.0f} MB for {kind}.")


def not_utf8(path: Path, place: str) -> UserError:
    return UserError(f"{path} is not in UTF-8: see {place}. Save it again with UTF-8 as its encoding.")


def check_decoded(path: Path, texts: Iterable[str]) -> None:
    """Refuse texts in which bytes were replaced. Only those that are used are checked, so a title may hold anything."""
    for text in texts:
        if "\N{REPLACEMENT CHARACTER}" in text:
            raise not_utf8(path, f"'{text[:80]}'")


@contextmanager
def reading(path: Path, kind: str, limit: int | None = None) -> Iterator[None]:
    """Check `path`, then turn whatever its parser raises into an error that names the file."""
    check_file(path, kind, limit)
    try:
        yield
    except UserError:
        raise
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc'])) or 'file'}: {each['msg']}" for each in error.errors()]
        raise UserError(f"{path} is not valid as {kind}:\n  " + listing(problems, 10, "\n  ")) from error
    except Exception as error:  # Parsers of damaged files raise almost anything.
        if isinstance(error, OSError) and error.errno in NO_ROOM:  # No fault of the file that is read.
            raise
        # Where the bytes are the whole file, but for its byte order mark, it is a text file that failed to decode.
        if isinstance(error, UnicodeDecodeError) and path.stat().st_size - len(error.object) in (0, 3):
            line = error.object.count(b"\n", 0, error.start) + 1
            raise not_utf8(path, f"line {line}") from error
        cause = f"{type(error).__name__}: {error}"[:300]
        raise UserError(
            f"{path} cannot be read as {kind} ({cause}). If it is cut or damaged, copy or export it again."
        ) from error
