"""Fetching published weights and data. A file gets its name only when it is whole."""

import hashlib
import os
import re
import ssl
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from filelock import FileLock
from rich.console import Console
from rich.markup import escape
from rich.progress import DownloadColumn, Progress

from posecore.errors import UserError

STALL_SECONDS = 30.0
RETRY_SECONDS = (1, 2, 4, 8)
"""The pauses between tries that get no further."""
_CHUNK = 2**18
_OVERLAP = 1024
"""Bytes that a resumed download asks for again, to see that the two parts join."""
_WEB_PAGE = (b"<!doctype", b"<html", b"<?xml", b"<head")
_HUB_FILES = ("model.safetensors", "config.json", "preprocessor_config.json")
_DATE = r"20[12]\d[01]\d[0-3]\d"
_NAME_TAG = re.compile(rf"[-_](?!{_DATE})([0-9a-f]{{8}})(?:[-_]{_DATE})?\.pth$")
_is_offline = ContextVar("is_offline", default=False)


class Checksum(NamedTuple):
    algorithm: str
    """SHA-256 or MD5."""
    prefix: str

    def mismatch(self, path: Path) -> str | None:
        name = self.algorithm.replace("-", "").lower()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.new(name, usedforsecurity=False))
        start = digest.hexdigest()[: len(self.prefix)]
        return None if start == self.prefix.lower() else f"its {self.algorithm} is {start}..., not {self.prefix}..."


class _PassingError(Exception):
    """Another try may succeed."""


@contextmanager
def offline() -> Iterator[None]:
    """Within this, a file that is not at hand is an error."""
    before = _is_offline.set(True)
    try:
        yield
    finally:
        _is_offline.reset(before)


def _check_online() -> None:
    if _is_offline.get():
        raise ValueError("nothing may be downloaded now")


def cache_folder() -> Path:
    """Where downloads are kept, unless `LIFTBENCH_CACHE` names another folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "liftbench"
    return Path(os.environ.get("LIFTBENCH_CACHE") or default)


def file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name.lstrip(".") or "download"


def cache_path(url: str) -> Path:
    return cache_folder() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16] / file_name(url)


def name_tag(url: str) -> Checksum | None:
    """OpenMMLab ends a file's name in the start of its SHA-256, at times with a date after it."""
    tag = _NAME_TAG.search(file_name(url))
    return Checksum("SHA-256", tag[1]) if tag else None


def download(url: str, checksum: Checksum | None = None, folder: Path | None = None) -> Path:
    """Return the copy of `url` in `folder`, or else in the cache, after fetching what has not yet arrived.

    A file that fails the `checksum` that its source states is refused. One that only fails its name's tag is used.
    """
    path = folder / file_name(url) if folder else cache_path(url)
    try:
        if not path.is_file():
            _check_online()
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".download.lock")):
                if not (path.is_file() or _taken_over(path, checksum or name_tag(url))):
                    _Transfer(url, path, checksum).complete()
    except (OSError, ValueError, HTTPException, _PassingError) as error:
        by_hand = f"into {folder}" if folder else "and give it with --weights"
        fix = f"Run the command again to resume, or fetch it yourself {by_hand}."
        raise UserError(f"Could not download {url}: {_cause(error)}. {fix}") from error
    return path


def _taken_over(path: Path, checksum: Checksum | None) -> bool:
    """Release 0.2 cached files under their bare names. Only a hash tells that such a one is the file that is meant."""
    with suppress(OSError):
        if checksum and not checksum.mismatch(earlier := cache_folder() / path.name):
            path.hardlink_to(earlier)  # Not moved, because workspaces know it by that path.
    return path.is_file()


def _cause(error: Exception) -> str:
    return f"nothing arrived for {STALL_SECONDS:g} s" if isinstance(error, TimeoutError) else str(error)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    if isinstance(error, URLError):
        return isinstance(error.reason, OSError) and not isinstance(error.reason, ssl.SSLCertVerificationError)
    return isinstance(error, TimeoutError | ConnectionError | ssl.SSLError | HTTPException | _PassingError)


class _Transfer:
    """What has arrived is kept under a hidden name, and beside it the version that the server said it was."""

    def __init__(self, url: str, path: Path, checksum: Checksum | None) -> None:
        self._url, self._path, self._checksum = url, path, checksum
        self._partial, self._version = (path.with_name(f".{path.name}.{kind}") for kind in ("partial", "version"))

    def complete(self) -> None:
        failures, furthest = 0, self._size()
        while True:
            try:
                with self._ask_for_the_rest() as response:
                    resumed = response.status == HTTPStatus.PARTIAL_CONTENT and self._size() > _OVERLAP
                    self._receive(response, self._size() - _OVERLAP if resumed else 0)
                return self._finish(resumed)
            except Exception as error:
                if self._size() > furthest:
                    failures, furthest = 0, self._size()
                if failures == len(RETRY_SECONDS) or not _may_pass(error):
                    raise
                print(f"{self._path.name}: {_cause(error)}. Trying again.", file=sys.stderr)
                time.sleep(RETRY_SECONDS[failures])
                failures += 1

    def _size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _ask_for_the_rest(self) -> HTTPResponse:
        start = self._size() - _OVERLAP
        request = urllib.request.Request(self._url, headers={"Range": f"bytes={start}-"} if start > 0 else {})
        try:
            return urllib.request.urlopen(request, timeout=STALL_SECONDS)
        except HTTPError as error:
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            self._discard()
            raise _PassingError("it has shrunk on the server") from error

    def _receive(self, response: HTTPResponse, start: int) -> None:
        total = None if response.length is None else start + response.length
        version = f"{total} {response.headers['ETag']} {response.headers['Last-Modified']}".encode()
        first = response.read(_OVERLAP)
        if start and not self._joins(start, first, version):
            self._discard()
            raise _PassingError("it has changed on the server")
        if not start:
            if first.lstrip().lower().startswith(_WEB_PAGE):
                raise ValueError("the server sent a web page instead")
            self._partial.write_bytes(first)
            self._version.write_bytes(version)
        columns, size = (*Progress.get_default_columns(), DownloadColumn()), start + len(first)
        with self._partial.open("ab") as file, Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(self._path.name), total=total, completed=size)
            while chunk := response.read(_CHUNK):
                size += file.write(chunk)
                bar.update(task, completed=size)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave the final name on a file with holes.
        if not size or total not in (None, size):
            raise _PassingError(f"it was cut after {size:,} bytes")

    def _joins(self, start: int, overlap: bytes, version: bytes) -> bool:
        # Mirrors give one file different versions, so these count only where no checksum will judge.
        if not (self._checksum or (self._version.exists() and self._version.read_bytes() == version)):
            return False
        with self._partial.open("rb") as file:
            file.seek(start)
            return file.read().startswith(overlap)

    def _finish(self, resumed: bool) -> None:
        if self._checksum:
            if mismatch := self._checksum.mismatch(self._partial):
                self._discard()
                raise (_PassingError if resumed else ValueError)(mismatch)
        elif (tag := name_tag(self._url)) and (mismatch := tag.mismatch(self._partial)):
            advice = "It is used all the same. If it fails to load or gives poor keypoints, delete it and try again."
            print(f"{self._path} may be damaged: {mismatch} as its name says. {advice}", file=sys.stderr)
        self._partial.replace(self._path)
        self._discard()

    def _discard(self) -> None:
        self._partial.unlink(missing_ok=True)
        self._version.unlink(missing_ok=True)


def hub_files(repository: str) -> Path:
    """Return a folder with a Hugging Face model's settings and safetensors weights. No pickle or code is fetched."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(repository, name) for name in _HUB_FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        _check_online()
        folder = Path(snapshot_download(repository, allow_patterns=list(_HUB_FILES)))
    except Exception as error:  # The hub's client raises many kinds, from several libraries.
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"Could not download {repository} from huggingface.co ({cause}). Check the name and try again, "
            "or give a folder that holds the model with --weights or --detector."
        ) from error
    if missing := [name for name in _HUB_FILES if not (folder / name).exists()]:
        raise UserError(f"{repository} has no {missing[0]}. Choose a model that is published as safetensors.")
    return folder
