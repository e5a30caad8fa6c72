"""Drawing a person as round-ended strokes, from the farthest to the nearest, so that the body hides itself."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.datasets.studio.people import LEFT_BAND, RIGHT_BAND, Colour, Person
from posecore.cameras import Camera
from posecore.skeletons import H36M

_SUBPIXEL_BITS = 4
_FLOOR_METRES = 3


class _Stroke(NamedTuple):
    start: np.ndarray
    """(frames, 3) in the world."""
    end: np.ndarray
    radius: float
    colour: Colour
    lift: float = 0
    """Metres by which it counts as nearer, to lie on top of what it is painted on."""


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def _strokes(person: Person, joints: np.ndarray) -> list[_Stroke]:
    at = dict(zip(H36M.joints, joints.swapaxes(0, 1), strict=True))
    girth = person.girth
    strokes: list[_Stroke] = []
    up = _unit(at["thorax"] - at["pelvis"])
    across = _unit(at["right_shoulder"] - at["left_shoulder"])
    front = _unit(np.cross(up, across))

    def limb(start: np.ndarray, end: np.ndarray, radius: float, colour: Colour) -> None:
        # In pieces, because one end may be before another part of the body while the other is behind it.
        strokes.extend(_Stroke(tip, (start + end) / 2, radius * girth, colour) for tip in (start, end))

    def spot(place: np.ndarray, radius: float, colour: Colour, lift: float = 0) -> None:
        strokes.append(_Stroke(place, place, radius, colour, lift))

    for side, band in (("left", LEFT_BAND), ("right", RIGHT_BAND)):
        hip, knee, ankle, shoulder, elbow, wrist = (
            at[f"{side}_{part}"] for part in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
        )
        waist = at["spine"] + 0.45 * (hip - at["pelvis"])
        limb(at["pelvis"] + 0.7 * (hip - at["pelvis"]), waist, 0.09, person.shirt)
        limb(waist, at["thorax"] + 0.5 * (shoulder - at["thorax"]) - 0.04 * up, 0.09, person.shirt)
        limb(hip, knee, 0.07, person.trousers)
        limb(knee, ankle, 0.05, person.trousers if person.long_trousers else person.skin)
        limb(shoulder, elbow, 0.048, person.shirt)
        limb(elbow, wrist, 0.038, person.shirt if person.long_sleeves else person.skin)
        toes = _unit(np.cross(knee - ankle, at["right_hip"] - at["left_hip"]))
        strokes.append(_Stroke(ankle, ankle + 0.13 * toes - (0, 0, 0.03), 0.045, band, 0.08))
        spot(wrist, 0.052, band, 0.08)
        for middle in (shoulder, elbow, knee):
            spot(middle, 0.036, band, 0.1)
    chest = (at["spine"] + at["thorax"]) / 2 + 0.09 * girth * front
    strokes.append(_Stroke(chest - 0.04 * across, chest + 0.04 * across, 0.045, (245, 245, 245), 0.02))
    skull = 0.3 * at["neck"] + 0.7 * at["head"]
    limb(at["thorax"], skull, 0.04, person.skin)
    spot(skull + 0.02 * up - 0.025 * front, 0.095, person.hair, 0.05)
    spot(skull - 0.015 * up + 0.02 * front, 0.085, person.skin, 0.05)
    for eye in (-0.035, 0.035):
        spot(skull + 0.085 * front + eye * across, 0.013, (20, 20, 20), 0.04)
    return strokes


def _room(camera: Camera, random: np.random.Generator) -> np.ndarray:
    """A wall with a few panels, and a tiled floor."""
    image = np.full((camera.height, camera.width, 3), random.uniform(150, 215) + random.uniform(-15, 15, 3), np.uint8)
    for _ in range(6):
        near, far = (random.random((2, 2)) * (camera.width, camera.height * 0.6)).astype(int).tolist()
        cv2.rectangle(image, near, far, (random.uniform(120, 220) + random.uniform(-25, 25, 3)).tolist(), -1)
    shades = random.uniform(110, 170) + random.uniform(-15, 15, (2, 3))
    square = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    for x, y in np.ndindex(2 * _FLOOR_METRES, 2 * _FLOOR_METRES):
        corners = camera.world_to_camera(square + np.array([x - _FLOOR_METRES, y - _FLOOR_METRES, 0]))
        if corners[:, 2].min() > 0.2:
            outline = camera.camera_to_pixels(corners).round().astype(np.int32)
            cv2.fillConvexPoly(image, outline, shades[(x + y) % 2].tolist(), cv2.LINE_AA)
    return image


def render(person: Person, joints: np.ndarray, camera: Camera, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield an RGB frame for each pose of the world `joints` (frames, 17, 3)."""
    room, strokes = _room(camera, random), _strokes(person, joints)
    ends = camera.world_to_camera(np.array([stroke[:2] for stroke in strokes]).transpose(2, 0, 1, 3))
    pixels, depths = camera.camera_to_pixels(ends), ends[..., 2].mean(axis=-1)
    visible = np.isfinite(pixels).all(axis=(2, 3))
    points = np.nan_to_num(pixels * 2**_SUBPIXEL_BITS).round().astype(int)
    widths = np.nan_to_num(2 * camera.focal_length[0] * np.array([each.radius for each in strokes]) / depths).clip(
        1, 999
    )
    behind = np.nan_to_num(depths - camera.world_to_camera(joints[:, :1])[..., 2])
    colours = np.array([each.colour for each in strokes]) * (1 - 0.35 * behind).clip(0.75, 1.15)[..., None]
    order = np.argsort([each.lift for each in strokes] - depths, axis=1)
    for frame, farthest_first in enumerate(order):
        image = room.copy()
        for index in farthest_first[visible[frame, farthest_first]]:
            start, end = points[frame, index].tolist()
            cv2.line(
                image,
                start,
                end,
                colours[frame, index].tolist(),
                round(widths[frame, index]),
                cv2.LINE_AA,
                _SUBPIXEL_BITS,
            )
        yield image
