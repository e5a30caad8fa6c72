"""Procedural motion: each joint angle swings with the action's rhythm, and wanders a little on its own."""

import numpy as np
from scipy.spatial.transform import Rotation

from pipeline.datasets.studio.people import Person
from posecore.skeletons import H36M, H36M_PARENTS

Swing = tuple[float, float, float]
"""An angle's mean and amplitude in degrees, and its phase in cycles."""

# Cycles a second, how far the right side lags the left in cycles, and the angles that differ from standing.
# fmt: off
ACTIONS: dict[str, tuple[float, float, dict[str, Swing]]] = {
    "walking": (0.9, 0.5, {"hip": (8, 28, 0), "knee": (30, 28, 0.25), "arm": (0, 28, 0.5), "elbow": (25, 12, 0.5)}),
    "squatting": (0.6, 0, {
        "hip": (45, 42, 0), "knee": (55, 50, 0), "bend": (20, 16, 0), "arm": (45, 40, 0), "leg_out": (12, 6, 0),
    }),
    "jumping jacks": (0.9, 0, {"arm_out": (85, 70, 0), "leg_out": (13, 11, 0), "knee": (15, 12, 0.25)}),
    "boxing": (1.0, 0.5, {
        "arm": (55, 32, 0), "elbow": (70, 58, 0.5), "twist": (0, 25, 0), "hip": (15, 8, 0), "knee": (25, 8, 0),
    }),
    "kicking": (0.6, 0.5, {"hip": (30, 45, 0), "knee": (35, 32, 0.2), "arm_out": (40, 20, 0), "elbow": (50, 20, 0)}),
    "stretching": (0.5, 0.5, {
        "lean": (0, 28, 0.5), "arm_out": (90, 65, 0), "elbow": (35, 25, 0), "bend": (10, 10, 0.25),
        "leg_out": (14, 0, 0),
    }),
}
# fmt: on
_STANDING: dict[str, Swing] = {"knee": (8, 0, 0), "elbow": (20, 0, 0), "arm_out": (12, 0, 0), "leg_out": (4, 0, 0)}
_WANDER = {"arm": 18, "arm_out": 12, "arm_twist": 25, "elbow": 14, "look": 20, "twist": 10}
_ANKLE_HEIGHT = 0.07


def perform(person: Person, action: str, times: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return world joints (frames, 17, 3) in metres, Z up, within about half a metre of the origin."""
    rate, lag, swings = ACTIONS[action]
    cycles = times * rate * random.uniform(0.8, 1.25) + random.random()

    def wander() -> np.ndarray:
        return np.sin(2 * np.pi * (times[:, None] * random.uniform(0.15, 0.7, 2) + random.random(2))).mean(axis=1)

    def angle(name: str, delay: float = 0) -> np.ndarray:
        mean, amplitude, phase = (_STANDING | swings).get(name, (0, 0, 0))
        swing = amplitude * random.uniform(0.75, 1.15) * np.sin(2 * np.pi * (cycles + phase + delay))
        return mean + swing + _WANDER.get(name, 6) * wander()

    def turn(axes: str, *angles: np.ndarray) -> Rotation:
        return Rotation.from_euler(axes, np.stack(angles, axis=1), degrees=True)

    heading = random.uniform(0, 360) + times * random.choice([-1, 1]) * random.uniform(15, 45)
    # By the joint that each bone ends in, and relative to the bone before it.
    trunk = turn("xyz", -angle("bend") / 2, angle("lean") / 2, angle("twist") / 2)
    turns = {
        "pelvis": turn("z", heading),
        "spine": trunk,
        "thorax": trunk,
        "neck": turn("xz", angle("nod"), angle("look")),
    }
    for side, outwards, delay in (("left", 1, 0.0), ("right", -1, lag)):
        turns[f"{side}_knee"] = turn("yx", outwards * angle("leg_out", delay), angle("hip", delay))
        turns[f"{side}_ankle"] = turn("x", -angle("knee", delay).clip(0))
        raised = angle("arm_twist"), outwards * angle("arm_out", delay), angle("arm", delay)
        turns[f"{side}_elbow"] = turn("zyx", *raised)
        turns[f"{side}_wrist"] = turn("x", angle("elbow", delay).clip(0))

    joints, frames = np.zeros((len(times), len(H36M), 3)), [turns["pelvis"]]
    for joint, parent in list(enumerate(H36M_PARENTS))[1:]:
        frames.append(frames[parent] * turns.get(H36M.joints[joint], Rotation.identity()))
        joints[:, joint] = joints[:, parent] + frames[joint].apply(person.bones[joint])
    lowest = joints[:, H36M.indices(["left_ankle", "right_ankle"]), 2].min(axis=1)
    return joints + np.stack([0.45 * wander(), 0.45 * wander(), _ANKLE_HEIGHT - lowest], axis=1)[:, None]
