"""Cameras of random placement, lens and frame shape that keep a performance in view."""

import numpy as np
from scipy.spatial.transform import Rotation

from posecore.cameras import Camera

FRAME_SHAPES = ((1000, 1000), (1920, 1080), (1080, 1920), (1280, 720), (720, 1280), (1024, 768), (768, 1024))
_LOOKING_ALONG_Y = Rotation.from_euler("x", 90, degrees=True)
_NEAREST = 1.5
"""Metres between the camera and the nearest joint, at least."""


def random_camera(name: str, joints: np.ndarray, random: np.random.Generator) -> Camera:
    """Return a camera whose picture holds all of the Z-up world `joints` (frames, 17, 3)."""
    width, height = FRAME_SHAPES[random.integers(len(FRAME_SHAPES))]
    focal_length = max(width, height) * random.uniform(0.65, 1.25)
    heading, tilt, roll = random.uniform(0, 360), random.uniform(-5, 30), random.normal(0, 10)
    rotation = (
        Rotation.from_euler("xz", [tilt, roll], degrees=True)
        * _LOOKING_ALONG_Y
        * Rotation.from_euler("z", heading, degrees=True)
    ).as_matrix()
    points = joints[np.isfinite(joints).all(axis=-1)] @ rotation.T
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    points -= middle
    half_view = 0.92 * np.array([width, height]) / 2 / focal_length
    closest = max((np.abs(points[:, :2]) / half_view - points[:, 2:]).max(), _NEAREST - points[:, 2].min())
    distance = closest * random.uniform(1, 1.7)
    # Standing further back leaves room to put the person off centre.
    shift = random.uniform(-1, 1, 2) * half_view * (distance - closest)
    return Camera(
        name=name,
        width=width,
        height=height,
        # Rounded, so that the last bits of one machine's arithmetic do not make it another data set.
        rotation=rotation.round(9).tolist(),
        translation=(np.append(shift, distance) - middle).round(6).tolist(),
        focal_length=(focal_length, focal_length),
        center=(width / 2, height / 2),
    )
