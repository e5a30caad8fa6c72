"""C3D marker files, as the format's user guide at c3d.org defines them.

ezc3d, which the tests compare with, crashes on some damaged files and gives fewer frames for cut or long ones.
"""

import math
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pipeline.formats.markers import METRES_PER_UNIT, Markers, hide_unseen
from posecore.errors import UserError, reading

SIZE_LIMIT = 4_000_000_000
_BLOCK, _WORD = 512, 2**16
_MAGIC = 0x50
_INTEL, _DEC, _MIPS = 84, 85, 86
_TEXT, _BYTE, _INTEGER, _FLOAT = -1, 1, 2, 4
Parameters = dict[str, list]


def read_c3d(path: Path) -> Markers:
    with reading(path, "a C3D file", SIZE_LIMIT), path.open("rb") as file:
        header = file.read(_BLOCK)
        if header[1] != _MAGIC or header[0] < 2:
            raise UserError(f"{path} does not begin as a C3D file does. Check that it is the right file.")
        file.seek(_BLOCK * (header[0] - 1))
        *_, blocks, processor = file.read(4)
        if processor not in (_INTEL, _DEC, _MIPS):
            raise ValueError(f"the processor type is {processor}")
        words = _numbers(header, _INTEGER, processor).astype(int) % _WORD
        (points, analogs, first, last), start = words[1:5].tolist(), _BLOCK * (int(words[8]) - 1)
        scale, _, rate = _numbers(header[12:24], _FLOAT, processor).tolist()
        parameters = _parameters(file.read(max(_BLOCK * blocks, start - _BLOCK * (header[0] - 1))), processor)
        # A parameter holds 255 names at most; the rest are in LABELS2 and on.
        names = [name for part in ("", *range(2, 258)) for name in parameters.get(f"POINT:LABELS{part}", [])][:points]
        unit, rate = "".join(parameters.get("POINT:UNITS", [])[:1]).lower(), rate or parameters["POINT:RATE"][0]
        kind = _FLOAT if scale < 0 else _INTEGER
        frame_size = kind * (4 * points + analogs)
        present = (path.stat().st_size - start) // max(frame_size, 1)
        first, frames = _stated_frames(first, last, present, parameters)
        if not names or frames < 1 or start < _BLOCK:
            raise UserError(f"{path} holds no named markers. Export it again, with its trajectories.")
        if present < frames:
            raise UserError(f"{path} is cut: it has {max(present, 0)} of its {frames} frames. Copy it again.")
        if unit not in METRES_PER_UNIT or not 0 < rate < 1e5:
            raise UserError(
                f"{path} gives its unit as '{unit}' and its rate as {rate:g} Hz. "
                "Export it again, with POINT:UNITS (m, cm or mm) and POINT:RATE."
            )
        file.seek(start)
        positions = _positions(file, frames, frame_size, len(names), kind, processor)
        positions *= METRES_PER_UNIT[unit] * (1 if kind == _FLOAT else scale)
    return Markers(path, [str(name) for name in names], hide_unseen(positions), rate, max(first - 1, 0) / rate)


def _numbers(content: bytes | np.ndarray, kind: int, processor: int) -> np.ndarray:
    if kind == _FLOAT and processor == _DEC:  # Its floats have their halves exchanged, and an exponent 2 higher.
        return np.frombuffer(content, "<u2").reshape(-1, 2)[:, ::-1].ravel().view("<f4") / 4
    code = {_BYTE: "u1", _INTEGER: "i2", _FLOAT: "f4"}[kind]
    return np.frombuffer(content, (">" if processor == _MIPS else "<") + code)


def _parameters(section: bytes, processor: int) -> Parameters:
    """The values by "GROUP:NAME". Each entry has a name, its group's number and the distance to the next entry."""
    groups, values, at = {}, {}, 0
    while section[at : at + 1].strip(b"\0"):
        length, group = struct.unpack_from("bb", section, at)
        body = at + 2 + abs(length)  # A negative length marks the entry as locked.
        name = section[at + 2 : body].decode("latin-1").upper()
        step = int(_numbers(section[body : body + 2], _INTEGER, processor)[0]) % _WORD
        if group < 0:
            groups[-group] = name
        else:
            values[group, name] = section[body + 2 : body + step if step else None]
        at = body + step if step else len(section)
    return {
        f"{groups[group]}:{name}": _value(entry, processor)
        for (group, name), entry in values.items()
        if groups.get(group) in ("POINT", "TRIAL")
    }


def _value(entry: bytes, processor: int) -> list:
    kind, rank = struct.unpack_from("bB", entry)
    shape = list(entry[2 : 2 + rank])
    content = entry[2 + rank :][: abs(kind) * math.prod(shape)]
    if kind != _TEXT:
        return _numbers(content, kind, processor).tolist()
    width = max(shape[0], 1) if shape else 1
    return [content[at : at + width].decode(errors="replace").strip("\0 ") for at in range(0, len(content), width)]


def _stated_frames(first: int, last: int, present: int, parameters: Parameters) -> tuple[int, int]:
    """The first frame's number, from 1, and how many there are. The header's numbers stop or wrap at 65,535."""
    longer = [(first, int(count)) for count in parameters.get("POINT:LONG_FRAMES", [])]
    fields = [parameters.get(f"TRIAL:ACTUAL_{end}_FIELD", []) for end in ("START", "END")]
    if all(len(field) == 2 for field in fields):
        start, end = (int(low) % _WORD + int(high) % _WORD * _WORD for low, high in fields)
        longer.insert(0, (start, end - start + 1))
    if last == _WORD - 1:
        return longer[0] if longer else (first, max(present, last - first + 1))
    return next((each for each in longer if (each[1] - (last - first + 1)) % _WORD == 0), (first, last - first + 1))


def _positions(file: BinaryIO, frames: int, frame_size: int, markers: int, kind: int, processor: int) -> np.ndarray:
    """Each frame has x, y, z and a residual for each marker, and then the analog samples, which can be most of it."""
    positions, step = np.empty((frames, markers, 3)), max(1, 2**20 // frame_size)
    for part in np.split(positions, range(step, frames, step)):
        rows = np.frombuffer(file.read(len(part) * frame_size), np.uint8).reshape(len(part), frame_size)
        stored = _numbers(rows[:, : 4 * kind * markers].ravel(), kind, processor).reshape(len(part), markers, 4)
        with np.errstate(invalid="ignore"):
            part[:] = stored[..., :3]
            part[stored[..., 3] < 0] = np.nan
    return positions
