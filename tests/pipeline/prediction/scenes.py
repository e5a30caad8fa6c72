"""A person with a known answer, and lifting keypoints through the command line."""

import numpy as np

from posecore.series import retime
from tests.synthetic import CAMERA, motion

_FINE_RATE = 600


def scene(times):
    """Pixels (frames, 17, 2) at `times`, and the true poses."""
    frames = round(times[-1] * _FINE_RATE) + 2
    joints = retime(CAMERA.world_to_camera(motion(frames, rate=_FINE_RATE)), np.arange(frames) / _FINE_RATE, times)
    return CAMERA.camera_to_pixels(joints), joints - joints[:, :1]


def predicted(cli, *options):
    """Run `predict`, and return the arrays of its NPZ with what it printed."""
    out = cli.workspace.parent / "poses.npz"
    text = cli("predict", *options, "--out", out, "--overwrite")
    with np.load(out) as stored:
        return dict(stored), text


def keypoint_options(folder, pixels, rate=50):
    np.save(folder / "keypoints.npy", pixels)
    return ["--keypoints", folder / "keypoints.npy", "--skeleton", "h36m", *(["--frame-rate", rate] if rate else [])]


def lifted(cli, pixels, *options):
    return predicted(cli, *keypoint_options(cli.workspace.parent, pixels), *options)[0]["poses"]


def millimetres(first, second):
    return 1000 * np.linalg.norm(first - second, axis=-1)


def in_every_frame_shape(pixels):
    """The same person in three pictures, at the centre and, smaller, in a corner."""
    unit = (pixels - pixels.min(axis=(0, 1))) / np.ptp(pixels, axis=(0, 1)).max()
    for size in np.array([(1000, 1000), (1280, 720), (720, 1280)]):
        yield size / 2 + (unit - 0.5) * 0.8 * size.min()
        yield size - 5 + (unit - 1) * 0.25 * size.min()
