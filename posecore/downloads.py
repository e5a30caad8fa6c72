"""Fetching published weights and data, whole or not at all."""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from posecore.errors import UserError
from posecore.files import sha256, whole_file

STALL_SECONDS = 30.0
_CHUNK = 2**18
_WEB_PAGE = (b"<!doctype", b"<html", b"<?xml", b"<head")
_HUB_FILES = ("model.safetensors", "config.json", "preprocessor_config.json")


def cache_folder() -> Path:
    """Where downloads are kept, unless `LIFTBENCH_CACHE` names another folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "liftbench"
    return Path(os.environ.get("LIFTBENCH_CACHE") or default)


def cache_path(url: str) -> Path:
    return cache_folder() / PurePosixPath(urlsplit(url).path).name


def download(url: str, sha256_prefix: str = "") -> Path:
    """Return the cached copy of `url`, fetching it first if need be."""
    path = cache_path(url)
    if not path.is_file():
        with (
            _explained(url, "Try again, or fetch it yourself and give it with --weights."),
            whole_file(path) as scratch,
        ):
            _fetch(url, scratch, path.name)
            if not (digest := sha256(scratch)).startswith(sha256_prefix):
                raise ValueError(f"its SHA-256 begins {digest[:12]}, not {sha256_prefix[:12]}")
    return path


def download_large(url: str, path: Path, md5: str) -> Path:
    """Fetch `url` to `path`. What has arrived is kept under a hidden name, and the next call goes on from there."""
    partial = path.with_name(f".{path.name}.partial")
    with _explained(url, f"Run the command again to resume, or fetch it yourself into {path.parent}."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".download.lock")):
            if not path.is_file():
                _fetch(url, partial, path.name)
                with partial.open("rb") as file:
                    digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
                if digest != md5:
                    partial.unlink()
                    raise ValueError(f"its MD5 is {digest}, not {md5}")
                partial.replace(path)
    return path


@contextmanager
def _explained(url: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = f"nothing arrived for {STALL_SECONDS:g} s" if isinstance(error, TimeoutError) else error
        raise UserError(f"Could not download {url}: {cause}. {fix}") from error


def _fetch(url: str, target: Path, label: str) -> None:
    """Add to `target` what it still lacks."""
    # Asking for the last byte again keeps the range valid when all has arrived.
    start = max(0, target.stat().st_size - 1) if target.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with (
        urllib.request.urlopen(request, timeout=STALL_SECONDS) as response,
        target.open("ab") as file,
        Progress(*columns, console=Console(stderr=True), transient=True) as progress,
    ):
        size = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        expected = None if response.length is None else size + response.length
        task = progress.add_task(label, total=expected)
        if (chunk := response.read(_CHUNK)).lstrip()[:16].lower().startswith(_WEB_PAGE):
            raise ValueError("the server sent a web page instead")
        file.truncate(size)
        while chunk:
            size += file.write(chunk)
            progress.update(task, completed=size)
            chunk = response.read(_CHUNK)
        if not size or expected not in (None, size):
            raise ValueError(f"it was cut after {size:,} bytes")


def hub_files(repository: str) -> Path:
    """Return a folder with a Hugging Face model's settings and safetensors weights. No pickle or code is fetched."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(repository, name) for name in _HUB_FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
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
