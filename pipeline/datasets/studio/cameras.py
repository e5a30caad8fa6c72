"""The studio's virtual cameras."""

import numpy as np
from scipy.spatial.transform import Rotation

from posecore.cameras import Camera

FRAME_SHAPES = ((1000, 1000), (1920, 1080), (1080, 1920), (1280, 720), (720, 1280), (1024, 768), (768, 1024))
_LOOKING_ALONG_Y = Rotation.from_euler("x", 90, degrees=True)
_RIG_SIDE = 256
_NEAREST = 1.5
"""Metres between the camera and the nearest joint, at least."""


def random_camera(name: str, joints: np.ndarray, random: np.random.Generator) -> Camera:
    """Return a camera of random placement, lens and shape whose picture holds all the world `joints`."""
    width, height = FRAME_SHAPES[random.integers(len(FRAME_SHAPES))]
    focal_length = max(width, height) * random.uniform(0.65, 1.25)
    heading, tilt, roll = random.uniform(0, 360), random.uniform(-5, 30), random.normal(0, 10)
    rotation = _rotation(heading, tilt, roll)
    points = joints[np.isfinite(joints).all(axis=-1)] @ rotation.T
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    points -= middle
    half_view = 0.92 * np.array([width, height]) / 2 / focal_length
    closest = max((np.abs(points[:, :2]) / half_view - points[:, 2:]).max(), _NEAREST - points[:, 2].min())
    distance = closest * random.uniform(1, 1.7)
    # Standing further back leaves room to put the person off centre.
    shift = random.uniform(-1, 1, 2) * half_view * (distance - closest)
    return _camera(name, width, height, focal_length, rotation, np.append(shift, distance) - middle)


def rig(count: int, random: np.random.Generator) -> list[Camera]:
    """Return small square cameras in a ring, aimed at a person who stands at the origin."""
    cameras = []
    for number in range(count):
        rotation = _rotation(360 * (number + 0.5) / count + random.uniform(-15, 15), random.uniform(5, 15), 0)
        translation = (0, 0, random.uniform(4.3, 4.7)) - rotation @ (0, 0, 1.0)
        cameras.append(_camera(f"cam{number + 1}", _RIG_SIDE, _RIG_SIDE, 1.5 * _RIG_SIDE, rotation, translation))
    return cameras


def _rotation(heading: float, tilt: float, roll: float) -> np.ndarray:
    aimed = Rotation.from_euler("xz", [tilt, roll], degrees=True)
    return (aimed * _LOOKING_ALONG_Y * Rotation.from_euler("z", heading, degrees=True)).as_matrix()


def _camera(
    name: str, width: int, height: int, focal_length: float, rotation: np.ndarray, translation: np.ndarray
) -> Camera:
    return Camera(
        name=name,
        width=width,
        height=height,
        # Rounded, so that the last bits of one machine's arithmetic do not make it another data set.
        rotation=rotation.round(9).tolist(),
        translation=translation.round(6).tolist(),
        focal_length=(focal_length, focal_length),
        center=(width / 2, height / 2),
    )
