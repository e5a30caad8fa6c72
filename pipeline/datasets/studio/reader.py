"""The studio as a data set: procedural or recorded motion, split by subject."""

import zlib
from collections.abc import Collection
from functools import partial

import numpy as np

from pipeline.datasets import Draft
from pipeline.datasets.kinds import StudioRequest
from pipeline.datasets.studio import cameras, motion, recorded
from pipeline.datasets.studio.people import Person
from pipeline.datasets.studio.render import render
from pipeline.workspace.dataset import Role
from posecore.cameras import Camera
from posecore.errors import UserError, unknown_name

PEOPLE, FRAMES, FRAME_RATE = 7, 40, 25.0
CAMERAS = 4
FRAME_LIMIT = 2_000_000
RECORDED_FRAME_RATE = 50.0


def _random(seed: int, *names: str) -> np.random.Generator:
    """Numbers that depend on these names alone, so that adding a person or a take changes no other."""
    return np.random.default_rng([seed, *(zlib.crc32(name.encode()) for name in names)])


def read(request: StudioRequest) -> Draft:
    return _procedural(request) if request.motion is None else _recorded(request)


def _procedural(request: StudioRequest) -> Draft:
    seed, rate = request.seed, request.frame_rate or FRAME_RATE
    subjects, times = (
        [f"P{number + 1}" for number in range(request.people or PEOPLE)],
        np.arange(request.frames or FRAMES) / rate,
    )
    if len(subjects) * len(times) * len(motion.ACTIONS) * CAMERAS > FRAME_LIMIT:
        raise UserError(f"That is more than the studio's limit of {FRAME_LIMIT:,} frames. Lower --people or --frames.")
    held_out = _named(request.test_subjects, subjects) or subjects[-max(1, min(2, len(subjects) // 3)) :]
    draft = Draft(f"the synthetic studio (seed {seed})", synthetic=True)
    for subject in subjects:
        person, rig = Person.random(_random(seed, subject)), cameras.rig(CAMERAS, _random(seed, subject, "rig"))
        for action in motion.ACTIONS:
            joints = motion.perform(person, action, times, _random(seed, subject, action))
            _add(draft, request, subject, action, action, held_out, joints, rate, rig)
    return draft


def _recorded(request: StudioRequest) -> Draft:
    assert request.motion is not None
    seed, rate, found = (
        request.seed,
        request.frame_rate or RECORDED_FRAME_RATE,
        recorded.read_folder(request.motion),
    )
    held_out = _named(request.test_subjects, found.performers) or recorded.hold_out(
        request.motion, found.performers, seed
    )
    draft = Draft("the studio, with recorded motion", found.files)
    for subject, clips in found.performers.items():
        for take, joints in clips.items():
            random = _random(seed, f"{subject}/{take}")
            views = [cameras.random_camera(f"cam{number + 1}", joints, random) for number in range(CAMERAS)]
            _add(
                draft, request, subject, take, found.actions.get((subject, take)) or take, held_out, joints, rate, views
            )
    return draft


def _named(names: Collection[str], subjects: Collection[str]) -> Collection[str]:
    for name in set(names) - set(subjects):
        raise unknown_name("subject", name, subjects)
    return names


def _add(
    draft: Draft,
    request: StudioRequest,
    subject: str,
    take: str,
    action: str,
    held_out: Collection[str],
    joints: np.ndarray,
    frame_rate: float,
    views: list[Camera],
) -> None:
    seed = request.seed
    split: Role = "test" if subject in held_out else "train"
    draft.add(subject, take, action, split, joints, frame_rate, views)
    if not request.no_video:
        person = Person.random(_random(seed, subject))
        for sequence in draft.sequences[-len(views) :]:
            room = _random(seed, subject, take, sequence.camera.name)
            draft.drawings[sequence.key] = partial(render, person, joints, sequence.camera, room)
