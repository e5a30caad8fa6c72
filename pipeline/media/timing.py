"""From a video's time stamps to each frame's time, and the frame rate."""

import numpy as np

from posecore.series import between_pauses

REORDERED_FRAMES = 32
"""No codec stores a frame farther than this from the place where it is shown."""
_ROUNDING = 0.0011
"""Seconds. Containers round their time stamps, some to milliseconds."""


def frame_times(stamps: np.ndarray, nominal_rate: float) -> tuple[np.ndarray, float]:
    """Seconds from the first frame, and the rate outside pauses. `stamps` are seconds, NaN where a frame has none."""
    times = _completed(stamps, nominal_rate)
    parts = [times[part] for part in between_pauses(times)]
    steady = np.concatenate([part[0] + np.arange(len(part)) / nominal_rate for part in parts])
    if np.abs(times - steady).max() < _ROUNDING:
        return steady, nominal_rate
    return times, float((len(times) - len(parts)) / max(sum(part[-1] - part[0] for part in parts), 1e-3))


def _completed(stamps: np.ndarray, rate: float) -> np.ndarray:
    frames, stamped = np.arange(len(stamps)), np.flatnonzero(~np.isnan(stamps))
    if not len(stamped):
        return frames / rate
    known, steps = stamps[stamped], np.diff(stamps[stamped])
    # Where recordings were joined, the clock starts again, and a player plays on.
    restarts = (steps < 0) & (known[1:] <= known[(np.arange(len(steps)) - REORDERED_FRAMES).clip(0)])
    known[1:] += np.where(restarts, np.diff(stamped) / rate - steps, 0).cumsum()
    known.sort()  # AVI stamps its frames in the order in which they are stored.
    last = (np.searchsorted(stamped, frames, side="right") - 1).clip(0)
    times = np.sort(known[last] + (frames - stamped[last]) / rate)
    return times - times[0]
