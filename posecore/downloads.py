"""Fetching published weights into a cache, whole or not at all."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from posecore.errors import UserError
from posecore.files import whole_file

STALL_SECONDS = 30.0
_HUB_FILES = ("model.safetensors", "config.json", "preprocessor_config.json")


def cache_path(url: str) -> Path:
    """Where the file at `url` is kept. `LIFTBENCH_CACHE` names the folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "liftbench"
    return Path(os.environ.get("LIFTBENCH_CACHE") or default) / PurePosixPath(urlsplit(url).path).name


def download(url: str, sha256_prefix: str = "") -> Path:
    """Return the cached copy of `url`, fetching it first if need be."""
    path = cache_path(url)
    if path.is_file():
        return path
    try:
        with whole_file(path) as scratch:
            digest = _fetch(url, scratch, path.name)
            if not digest.startswith(sha256_prefix):
                raise ValueError(f"its SHA-256 begins {digest[:12]}, not {sha256_prefix[:12]}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = f"nothing arrived for {STALL_SECONDS:g} s" if isinstance(error, TimeoutError) else error
        raise UserError(
            f"Could not download {url}: {cause}. Try again, or fetch it yourself and give it with --weights."
        ) from error
    return path


def _fetch(url: str, target: Path, label: str) -> str:
    digest = hashlib.sha256()
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with (
        urllib.request.urlopen(url, timeout=STALL_SECONDS) as response,
        target.open("wb") as file,
        Progress(*columns, console=Console(stderr=True), transient=True) as progress,
    ):
        expected = response.length
        task = progress.add_task(label, total=expected)
        while chunk := response.read(2**18):
            if not file.tell() and chunk.lstrip()[:16].lower().startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
                raise ValueError("the server sent a web page instead")
            file.write(chunk)
            digest.update(chunk)
            progress.advance(task, len(chunk))
        if not file.tell() or expected not in (None, file.tell()):
            raise ValueError(f"it was cut after {file.tell():,} bytes")
    return digest.hexdigest()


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
