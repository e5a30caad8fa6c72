"""Following one person through keypoints that another tool found, where a frame's people come in any order.

Only detections that last can begin or continue a person. A brief one at most fills a gap that it fits.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from estimators.subject import BACKGROUND_SHARE, prominence
from posecore.boxes import bounds, sizes

_FEWEST_JOINTS = 6
_SAME_POSE, _NEAR_POSE = 0.1, 0.2
"""How far joints lie apart on average, in the person's size, in a second detection and in a clearly weaker one."""
_WEAKER, _DOUBTFUL = 0.6, 0.4
"""Shares of another's score."""
_STEP, _STEP_A_SECOND = 0.12, 4.0
"""How far a person's joints may move from one frame to the next."""
_REACH, _REACH_A_SECOND = 0.4, 2.0
"""How far they may have moved while the person was away."""
_GROWTH, _GROWTH_A_SECOND = 0.6, 0.3
"""The same for the logarithm of the size."""
_LASTING_SECONDS, _BLINK_SECONDS = 0.4, 0.2


class _Detections(NamedTuple):
    """All of a video's, in the order of their frames."""

    frames: np.ndarray
    times: np.ndarray
    poses: np.ndarray
    extents: np.ndarray
    scores: np.ndarray
    """The mean over all joints, in which a missing one counts 0."""
    interval: float
    """The usual seconds from one frame with detections to the next. A tool may have left most frames out."""
    is_duplicate: np.ndarray = np.empty(0, bool)

    def by_frame(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return filter(len, np.split(rows, np.flatnonzero(np.diff(self.frames[rows])) + 1))

    def apart(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The mean distance of the joints that both have, in the larger one's size. The indices are broadcast."""
        steps = self.poses[rows] - self.poses[others]
        distances = np.hypot(steps[..., 0], steps[..., 1])
        shared = (distances >= 0).sum(axis=-1)
        size = np.maximum(self.extents[rows], self.extents[others])
        return np.where(shared > 0, np.fmax(distances, 0).sum(axis=-1) / shared.clip(1) / size, np.inf)

    def costs(self, rows: np.ndarray, others: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
        """How unlikely it is that they show one person at two times; infinite beyond `reach`."""
        moved, away = self.apart(rows, others), np.abs(self.times[rows] - self.times[others])
        grown = np.abs(np.log(self.extents[rows] / self.extents[others]))
        # Someone whose legs are suddenly hidden shrinks, but stays in place.
        possible = (moved <= reach) & ((grown <= _GROWTH + _GROWTH_A_SECOND * away) | (moved < _SAME_POSE))
        scores, other_scores = self.scores[rows], self.scores[others]
        unlike = np.abs(scores - other_scores) / np.maximum(scores, other_scores)
        # Among equals, the person who was there a moment ago is the likelier.
        return np.where(possible, moved + 0.5 * grown + 0.2 * unlike + 0.2 * np.minimum(away, 1), np.inf)


def follow_keypoints(
    keypoints: np.ndarray, times: np.ndarray, picture: tuple[int, int] | None, person: int = 1
) -> tuple[np.ndarray, int]:
    """Pick one person from (frames, people, joints, channels); return those keypoints, and how many people appear.

    People count from 1 as for `follow_subject`: by their first frame, and within it by prominence.
    """
    extents = sizes(bounds(keypoints)).max(axis=-1)
    frames, slots = np.nonzero(extents > 0)
    points, followed = keypoints[frames, slots], np.full_like(keypoints[:, 0], np.nan)
    has_joint = ~np.isnan(points[..., 0])
    scores = np.fmax(points[..., 2], 0) if points.shape[2] == 3 and (points[..., 2] > 0).any() else has_joint
    intervals = np.diff(np.unique(times[frames]))
    interval = float(np.median(intervals)) if len(intervals) else 1.0
    sureness = scores.mean(axis=1) + 1e-9
    found = _Detections(frames, times[frames], points[..., :2], extents[frames, slots], sureness, interval)
    found = found._replace(is_duplicate=_duplicates(found, keypoints.shape[1]))
    step, blink = _STEP + _STEP_A_SECOND * interval, max(_BLINK_SECONDS, 1.5 * interval)
    rows = np.flatnonzero(has_joint.sum(axis=1) >= _FEWEST_JOINTS)
    rows, _ = _lasting(found, *_link(found, rows, lambda away: step, blink))
    distinct = rows[~found.is_duplicate[rows]]
    if (np.diff(frames[distinct]) > 0).all():  # As in a file that never has two people in a frame.
        rows, people = distinct, [distinct] if len(distinct) else []
    else:
        rows, owners = _link(found, rows, lambda away: _REACH + _REACH_A_SECOND * away, np.inf)
        rows, owners = _lasting(found, rows, owners)
        people = [rows[owners == owner] for owner in _numbered(found, rows, owners, picture)]
    if person <= len(people):
        spare = np.setdiff1d(np.flatnonzero(~found.is_duplicate), rows)
        chosen = _with_gaps_filled(found, people[person - 1], spare)
        followed[frames[chosen]] = points[chosen]
    return followed, len(people)


def _duplicates(found: _Detections, most_in_a_frame: int) -> np.ndarray:
    """Which detections lie on a surer one of the same frame."""
    is_duplicate = np.zeros(len(found.frames), bool)
    for offset in range(1, most_in_a_frame):
        first = np.flatnonzero(found.frames[:-offset] == found.frames[offset:])
        second = first + offset
        weaker = np.where(found.scores[first] < found.scores[second], first, second)
        is_clear = found.scores[weaker] < _WEAKER * found.scores[first + second - weaker]
        is_duplicate[weaker[found.apart(first, second) < np.where(is_clear, _NEAR_POSE, _SAME_POSE)]] = True
    return is_duplicate


def _lasting(found: _Detections, rows: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the tracks that go on for a while, and that the tool does not doubt throughout."""
    if not len(rows):
        return rows, owners
    lengths = np.bincount(owners, ~found.is_duplicate[rows])
    scores = np.bincount(owners, found.scores[rows]) / np.bincount(owners)
    is_long = lengths > min(max(_LASTING_SECONDS / found.interval, 1), lengths.max() / 2)
    kept = (is_long & (scores >= _DOUBTFUL * scores[is_long].max()))[owners]
    return rows[kept], owners[kept]


def _link(
    found: _Detections, rows: np.ndarray, reach: Callable[[np.ndarray], np.ndarray | float], memory: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return those of `rows` that continue or begin a track, and the track. One ends when unseen for `memory` seconds.

    What looks like a duplicate begins none, but for a moment it may be someone who is passing behind another.
    """
    owners, last, begun = np.full(len(found.frames), -1), np.empty(0, int), 0
    sightings, distinct_at = np.zeros((2, len(rows)))
    for here in found.by_frame(rows):
        now, is_second = found.times[here[0]], found.is_duplicate[here]
        last = last[now - found.times[last] <= memory]
        passing = _STEP * (now - distinct_at[owners[last]] < _LASTING_SECONDS)
        costs = found.costs(here[:, None], last, np.where(is_second[:, None], passing, reach(now - found.times[last])))
        # A track with few sightings may be a stray's, and duplicates get only the tracks that are left.
        is_young = sightings[owners[last]] * found.interval <= _LASTING_SECONDS
        costs = np.where(is_young, 3 * costs + 0.15, costs) + 1000 * is_second[:, None]
        # The best pair first. To make as many pairs as possible would give a stray the person's track.
        while costs.size and np.isfinite(costs.flat[best := int(costs.argmin())]):
            row, column = divmod(best, len(last))
            owners[here[row]], last[column] = owners[last[column]], here[row]
            costs[row] = costs[:, column] = np.inf
        new = here[(owners[here] < 0) & ~is_second]
        owners[new], begun, last = begun + np.arange(len(new)), begun + len(new), np.append(last, new)
        sightings[owners[here[~is_second]]] += 1
        distinct_at[owners[here[~is_second]]] = now
    return np.flatnonzero(owners >= 0), owners[owners >= 0]


def _numbered(found: _Detections, rows: np.ndarray, owners: np.ndarray, picture: tuple[int, int] | None) -> list[int]:
    """The tracks that are no background, in the order of their numbers."""
    owner_of = dict(zip(rows.tolist(), owners.tolist(), strict=True))
    numbered, extents = list[int](), dict[int, float]()
    for here in found.by_frame(rows):
        extents |= {owner_of[row]: found.extents[row] for row in here}
        waiting = [row for row in here if owner_of[row] not in numbered]
        while waiting:
            merit = prominence(np.column_stack([bounds(found.poses[waiting]), np.ones(len(waiting))]), picture)
            owner = owner_of[waiting.pop(merit.argmax())]
            if merit.max() > 0 and (not numbered or extents[owner] >= BACKGROUND_SHARE * extents[numbered[-1]]):
                numbered.append(owner)
    return numbered


def _with_gaps_filled(found: _Detections, own: np.ndarray, spare: np.ndarray) -> np.ndarray:
    """Add to a person's detections those of `spare` that carry on from them, forwards and then backwards in time."""
    chosen = dict(zip(found.frames[own].tolist(), own.tolist(), strict=True))
    offered = {int(found.frames[here[0]]): here for here in found.by_frame(spare)}
    is_weak = found.scores < _WEAKER * np.median(found.scores[own])
    frames, sure = sorted(chosen.keys() | offered.keys()), set(chosen.values())
    for order in (frames, frames[::-1]):
        last = None
        for frame in order:
            if frame not in chosen and last is not None:
                here = offered[frame]
                # The long reach is from a sure detection only, or strays would lead from one to the next.
                reach = np.where(is_weak[here] | (last not in sure), _STEP, _REACH) + _STEP_A_SECOND * found.interval
                costs = found.costs(here, np.array(last), reach)
                if np.isfinite(costs.min()):
                    chosen[frame] = here[costs.argmin()]
            last = chosen.get(frame, last)
    return np.array(list(chosen.values()))
