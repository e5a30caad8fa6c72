"""The `ffmpeg` program, as a maker of videos and as the judge of how they are shown."""

import shutil
import subprocess

import numpy as np
import pytest


def ffmpeg(*arguments):
    if shutil.which("ffmpeg") is None:
        pytest.skip("FFmpeg is not on the PATH")
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def pattern(path, options="", frames=50):
    """A moving test picture of 96x64 at 25 Hz."""
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=96x64:r=25", "-frames:v", frames, *options.split(), path)
    return path


def played(path, filters="null"):
    """(frames, height, width, 3), each frame once."""
    data = ffmpeg("-i", path, "-vf", filters, "-vsync", "passthrough", "-c:v", "ppm", "-f", "image2pipe", "-")
    header = data[: data.index(b"255\n") + 4]
    width, height = map(int, header.split()[1:3])
    rows = np.frombuffer(data, np.uint8).reshape(-1, len(header) + width * height * 3)
    return rows[:, len(header) :].reshape(-1, height, width, 3)
