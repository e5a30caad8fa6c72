"""The models of `predict`, loaded once for any number of videos."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.prediction.choice import Choice
from pipeline.prediction.estimation import Estimation, read_track
from pipeline.prediction.lifting import members_of, shows_trunk
from pipeline.prediction.options import PredictOptions
from pipeline.prediction.poses import Poses
from posecore.errors import UserError, count


class Predictor:
    def __init__(self, *, workspace: Path | str | None = None, **options: Any) -> None:
        """The keywords are `predict`'s options."""
        self._options = PredictOptions.of(options)
        self._choice = Choice(self._options, Path(workspace).expanduser() if workspace else None)
        self._estimation = None if self._options.keypoints else Estimation(self._choice, self._options)

    def __call__(self, video: Path | str | None = None, clip: str | None = None) -> Poses:
        """Return the poses in one video. With the option `keypoints`, `clip` says which of its videos that is."""
        path, person = Path(video).expanduser() if video else None, self._options.person
        if self._estimation:
            track = self._estimation(path)
        else:
            track = read_track(self._choice, self._options, path, clip or self._options.clip)
        keypoints = members_of(track.keypoints).mean(axis=2)
        found = shows_trunk(~np.isnan(keypoints).any(axis=2))
        if person > 1 and not found.any():
            source = path or self._options.keypoints
            raise UserError(f"{source} has no person {person} in its {count(len(found), 'frame')}. Lower --person.")
        return Poses(
            poses=track.lifter(track.keypoints, track.times),
            times=track.times,
            frame_rate=track.frame_rate,
            found=found,
            keypoints=keypoints,
            boxes=track.boxes.astype(np.float32),
            people=track.people,
            method=f"Keypoints: {track.origin}. Lifter: {track.lifter.label}.",
            video=path,
        )
