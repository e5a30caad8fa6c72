"""Following one person through a clip, with the detector run on few of its frames."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from estimators.detectors import Detector
from posecore.boxes import centres, overlap, sizes

KEYFRAME_SECONDS = 0.2
_LONGEST_SPAN = 24
"""Frames between keyframes at most, which bounds the memory at any frame rate."""
_SURE_SCORE, _LOWEST_SCORE = 0.5, 0.3
_SMOOTH_OVERLAP = 0.6
"""Boxes that overlap this much are joined by interpolation. Otherwise the frame between them is detected too."""
_TOUCHING, _SAME_PLACE, _SAME_LOOK = 0.05, 0.2, 0.75
_NOBODY = np.full(4, np.nan)


class _Sighting(NamedTuple):
    box: np.ndarray
    colours: np.ndarray


def follow_subject(
    frames: Iterable[np.ndarray], detect: Detector, frame_rate: float, hints: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each frame with the subject's xyxy box, NaN where the subject is not there.

    `hints`, (frames, 4), say which of the detected people is the subject; they never move a box. Without them it is
    whoever the camera is aimed at when people first appear.
    """
    tracker, images = _Tracker(detect, hints), iter(frames)
    span = int(np.clip(round(KEYFRAME_SECONDS * frame_rate), 1, _LONGEST_SPAN))
    for first in images:
        start, box = 0, tracker.locate(0, first)
        yield first, box
        while following := list(itertools.islice(images, span)):
            boxes = tracker.boxes_after(start, box, [first, *following])
            yield from zip(following, boxes, strict=True)
            start, first, box = start + len(following), following[-1], boxes[-1]


class _Tracker:
    def __init__(self, detect: Detector, hints: np.ndarray | None) -> None:
        self._detect, self._hints = detect, hints
        self._subject: _Sighting | None = None
        self._seen_at, self._velocity = 0, np.zeros(2)
        self._others: list[_Sighting] = []
        self._people: dict[int, np.ndarray] = {}

    def boxes_after(self, start: int, box: np.ndarray, images: list[np.ndarray]) -> list[np.ndarray]:
        """The boxes of all `images` but the first, which is frame `start` and has `box`."""
        self._people.clear()
        boxes = [box]
        keyframes = sorted({*_sudden_changes(images, box), len(images) - 1} - {0}, reverse=True)
        while keyframes:
            known, index = len(boxes) - 1, keyframes[-1]
            found = self._choose(start + index, images[index])[0]
            both_empty = np.isnan(boxes[-1]).all() and np.isnan(found).all()
            if index - known > 1 and not both_empty and overlap(boxes[-1], found) < _SMOOTH_OVERLAP:
                keyframes.append((known + index) // 2)
                continue
            # Choosing again, in time order, lets the frames found meanwhile have their say.
            found = self.locate(start + keyframes.pop(), images[index])
            boxes += [*np.linspace(boxes[-1], found, index - known + 1)[1:-1], found]
        return boxes[1:]

    def locate(self, frame: int, image: np.ndarray) -> np.ndarray:
        """Return the subject's box, and remember everyone in this frame."""
        box, people = self._choose(frame, image)
        if self._subject is None and np.isnan(box).any():
            return box
        others = people[(people[:, 4] >= _SURE_SCORE) & (people[:, :4] != box).any(axis=1), :4]
        # Where two boxes overlap, each shows some of the other person, so their earlier colours are kept.
        mixed = overlap(others, box) > _TOUCHING
        if not np.isnan(box).any():
            last = self._subject
            self._subject = _Sighting(box, last.colours if last and mixed.any() else _colours(image, box))
            self._velocity = (centres(box) - centres(last.box)) / (frame - self._seen_at) if last else np.zeros(2)
            self._seen_at = frame
        before, self._others = self._others, []
        for other, is_mixed in zip(others, mixed, strict=True):
            earlier = max(before, key=lambda each: float(overlap(each.box, other)), default=None)
            if not is_mixed:
                self._others.append(_Sighting(other, _colours(image, other)))
            elif earlier and overlap(earlier.box, other) > _TOUCHING:  # Else it may be a second box on the subject.
                self._others.append(_Sighting(other, earlier.colours))
        return box

    def _choose(self, frame: int, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if frame not in self._people:
            found = self._detect(image).astype(np.float64)
            self._people[frame] = found[(found[:, 4] >= _LOWEST_SCORE) & (sizes(found) > 1).all(axis=1)]
        people = self._people[frame]
        if not len(people):
            return _NOBODY, people
        if self._hints is not None and not np.isnan(self._hints[frame]).any():
            place = overlap(people[:, :4], self._hints[frame])
            # Doubtful boxes are tried last, so that the hint picks a person, not the neatest of several boxes.
            merit = np.where(place >= _SAME_PLACE, place + (people[:, 4] >= _SURE_SCORE) * 0.3, 0)
        elif self._subject is None:
            merit = _aim(people, image)
        else:
            moved = self._subject.box + np.tile(self._velocity, 2) * min(frame - self._seen_at, _LONGEST_SPAN)
            merit = self._continuity(people, image, self._subject._replace(box=moved))
        return (people[merit.argmax(), :4] if merit.max() > 0 else _NOBODY), people

    def _continuity(self, people: np.ndarray, image: np.ndarray, subject: _Sighting) -> np.ndarray:
        """How well each person continues the subject; 0 for one who better continues someone else."""
        colours = np.stack([_colours(image, box) for box in people[:, :4]])
        known = [subject, *self._others]
        place = np.stack([overlap(people[:, :4], each.box) for each in known])
        look = np.stack([colours @ each.colours for each in known])
        merit = place + 2 * look + 0.3 * people[:, 4]
        plausible = ((place[0] >= _SAME_PLACE) | (look[0] >= _SAME_LOOK)) & (merit.argmax(axis=0) == 0)
        return np.where(plausible, merit[0], 0)


def _aim(people: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Higher for those nearer the picture's centre, measured in their own size; 0 for the small and the doubtful."""
    extent = sizes(people).max(axis=1) * (people[:, 4] >= _SURE_SCORE)
    distance = np.linalg.norm(centres(people) - np.array(image.shape[1::-1]) / 2, axis=1)
    return np.where(extent >= extent.max() / 2, extent / (distance + 1), 0)


def _patch(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A small picture of what lies in `box`."""
    x1, y1 = np.clip(box[:2].astype(int), 0, np.array(image.shape[1::-1]) - 1)
    x2, y2 = np.maximum(box[2:].astype(int), (x1 + 1, y1 + 1))
    step = max(1, min(x2 - x1, y2 - y1) // 64)
    return cv2.resize(image[y1:y2:step, x1:x2:step], (16, 32), interpolation=cv2.INTER_AREA)


def _colours(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The square root of the colour histogram of a box's middle, so that a dot product of two is their likeness."""
    levels = _patch(image, box)[4:28, 4:12].reshape(-1, 3) // 64
    counts = np.bincount(levels @ np.array([16, 4, 1]), minlength=64)
    return np.sqrt(counts / counts.sum())


def _sudden_changes(images: list[np.ndarray], box: np.ndarray) -> list[int]:
    """The frames on both sides of a cut or a disappearance, which interpolation would paper over."""
    region = np.array([0, 0, *images[0].shape[1::-1]]) if np.isnan(box).any() else box
    patches = np.stack([_patch(image, region) for image in images]).astype(np.float32)
    steps = np.abs(np.diff(patches, axis=0)).mean(axis=(1, 2, 3))
    return [int(index) + side for index in np.flatnonzero(steps > 3 * np.median(steps) + 4) for side in (0, 1)]
