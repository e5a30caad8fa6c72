"""Finding a download's folders, and unpacking its tar archives."""

import itertools
import re
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pipeline.console import progress_bar
from pipeline.formats.clips import walk
from pipeline.workspace.storage import digest, file_name
from posecore.errors import UserError, reading
from posecore.files import whole_file, whole_folder

SIZE_LIMIT = 500_000_000_000
MEMBER_LIMIT = 100_000
FOLDER_LIMIT = 20_000
GROWTH_LIMIT, FREE_GROWTH = 100, 100_000_000
"""An archive may unpack to so many times its size, or to so many bytes. Video and poses barely compress."""
_KIND = "a tar archive"
_BLOCK = 2**20


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".tgz", ".tar.gz", ".tar")) and not path.name.startswith(".") and path.is_file()


def folders(root: Path, depth: int) -> list[Path]:
    """`root` and the folders up to `depth` levels below it, nearest first. Hidden ones are left out."""
    found = [Path(parent) for parent, _ in itertools.islice(walk(root, depth), FOLDER_LIMIT + 1)]
    if len(found) > FOLDER_LIMIT:
        raise UserError(f"{root} has more than {FOLDER_LIMIT:,} folders. Give the data set's own folder.")
    return sorted(found, key=lambda folder: len(folder.parts))


def archives_in(path: Path, depth: int) -> list[Path]:
    candidates = [path, *(each for folder in folders(path, depth) for each in sorted(folder.glob("*.[tT]*")))]
    return list(filter(is_archive, candidates))


def first_file(archive: Path) -> str:
    """The name of the first file inside, which tells what an archive holds whatever it was saved as."""
    with reading(archive, _KIND, SIZE_LIMIT), tarfile.open(archive) as tar:
        names = (each.name for each in _members(archive, tar) if each.isfile())
        return next((name for name in names if not PurePosixPath(name).name.startswith(".")), "")


def unpack(archive: Path, store: Path, wanted: re.Pattern[str]) -> Path:
    """Return a folder in `store` with the files whose names end in `wanted`, each under that end of its name.

    The folder appears whole or not at all, and is made only once.
    """
    with reading(archive, _KIND, SIZE_LIMIT):
        folder = store / f"{file_name(archive.name.partition('.')[0].lower())}-{_identity(archive)}"
    if not folder.is_dir():
        with whole_folder(folder) as scratch:
            _extract(archive, scratch, wanted)
    return folder


def _identity(archive: Path) -> str:
    """Gzip ends with a checksum of all its content, so a copied archive is known without reading it."""
    status = archive.stat()
    with archive.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(max(0, status.st_size - 64))
        return digest(status.st_size, file.read().hex() if is_gzip else status.st_mtime_ns)


def _members(archive: Path, tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    room = min(SIZE_LIMIT, max(FREE_GROWTH, GROWTH_LIMIT * archive.stat().st_size))
    for number, member in enumerate(tar):
        room -= abs(member.size)
        if room < 0 or number >= MEMBER_LIMIT:
            raise UserError(
                f"{archive} is past the limit of {MEMBER_LIMIT:,} files, {SIZE_LIMIT / 1e9:g} GB or {GROWTH_LIMIT} "
                "times its own size. Check that it is the right file."
            )
        if member.name.startswith("/") or ".." in re.split(r"[/\\]", member.name):
            raise UserError(f"{archive} holds {member.name!r}, which leads outside its folder. Download it again.")
        yield member


def _extract(archive: Path, folder: Path, wanted: re.Pattern[str]) -> None:
    with (
        reading(archive, _KIND),
        progress_bar() as progress,
        progress.open(archive, "rb", description=f"Unpacking {archive.name}") as file,
        tarfile.open(fileobj=file) as tar,
    ):
        for member in _members(archive, tar):
            # Only plain files are written, so no link can lead a later one astray.
            if member.isfile() and (match := wanted.search(member.name)):
                if member.size > shutil.disk_usage(folder).free:
                    raise UserError(f"The disk has no room to unpack {archive}. Free some, or move the workspace.")
                source, target = tar.extractfile(member), folder / match[0]
                assert source is not None
                with whole_file(target) as scratch, scratch.open("wb") as copy:
                    shutil.copyfileobj(source, copy, _BLOCK)
        while tar.fileobj.read(_BLOCK):  # Gzip checks its checksum only at the very end.
            pass
