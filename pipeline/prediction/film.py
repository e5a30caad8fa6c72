"""Poses as an MP4: the video with its keypoints, beside the 3D skeleton from another side."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from pipeline.console import progress_bar
from pipeline.media.overlay import draw_skeleton, overlaid
from pipeline.media.video import read_frames, video_writer
from pipeline.prediction.poses import Poses
from posecore.errors import UserError
from posecore.series import between_pauses

_HEIGHT, _WIDEST_VIDEO, _PANEL_WIDTH = 720, 1280, 560
_PIXELS_A_METRE = 230
_LONGEST_PAUSE = 600
"""Seconds. MP4 has 32 bits for a frame's duration; the caption keeps the true time."""
_VIEW = Rotation.from_euler("yx", [50, 15], degrees=True).as_matrix()
"""From 50 degrees to the right of the camera and a little above, where depth shows."""
_BACKGROUND, _GRID, _TEXT = (24, 26, 32), (62, 66, 78), (200, 204, 212)


def write_mp4(result: Poses, path: Path) -> None:
    assert result.video is not None
    comment = (
        f"3D poses in {result.unit} from {result.origin}; {result.axes}; {result.frame_rate:.6g} frames a second. "
        f"Joints: {', '.join(result.joints)}. {result.method}"
    )
    empty, frames = _empty_panel(result), 0
    with video_writer(path, result.frame_rate, comment, _ticks(result)) as append, progress_bar() as progress:
        images = progress.track(read_frames(result.video), len(result.times), description=f"Drawing {path.name}")
        for frame, image in zip(range(len(result.times)), images, strict=False):
            scale = min(_HEIGHT / image.shape[0], _WIDEST_VIDEO / image.shape[1])
            picture = overlaid(image, scale, result.boxes[frame], result.keypoints[frame])
            above, odd = divmod(_HEIGHT - len(picture), 2)
            picture = cv2.copyMakeBorder(picture, above, above + odd, 0, 0, cv2.BORDER_CONSTANT, value=_BACKGROUND)
            append(cv2.hconcat([picture, _panel(empty, result, frame)]))
            frames += 1
        if frames < len(result.times):
            raise UserError(f"{result.video} has changed since its poses were found. Run `predict` again.")


def _ticks(result: Poses) -> list[int]:
    """Frames follow at the mean rate, and a pause stays a pause."""
    steps = np.ones(len(result.times), int)
    for part in between_pauses(result.times)[1:]:
        pause = result.times[part.start] - result.times[part.start - 1]
        steps[part.start] = max(1, round(min(pause, _LONGEST_PAUSE) * result.frame_rate))
    return (steps.cumsum() - 1).tolist()


def _seen(points: np.ndarray) -> np.ndarray:
    """Camera-space (..., 3) -> the panel's x and y, and a depth."""
    return points @ _VIEW.T * _PIXELS_A_METRE + (_PANEL_WIDTH / 2, 0.47 * _HEIGHT, 0)


def _write(panel: np.ndarray, text: str, x: float, y: float) -> None:
    cv2.putText(panel, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _TEXT, 1, cv2.LINE_AA)


def _empty_panel(result: Poses) -> np.ndarray:
    panel = np.full((_HEIGHT, _PANEL_WIDTH, 3), _BACKGROUND, np.uint8)
    for across in np.linspace(-0.75, 0.75, 7):
        line = np.array([[across, 1, -0.75], [across, 1, 0.75]])
        ends = _seen(np.stack([line, line[:, ::-1]]))[..., :2].round().astype(np.int32)
        cv2.polylines(panel, list(ends), isClosed=False, color=_GRID, lineType=cv2.LINE_AA)
    corner = np.array([_PANEL_WIDTH - 90, 60])
    for name, direction in zip("XYZ", _VIEW.T[:, :2], strict=True):
        tip = (corner + 45 * direction).round().astype(int)
        cv2.arrowedLine(panel, corner.tolist(), tip.tolist(), _TEXT, 1, cv2.LINE_AA, tipLength=0.2)
        _write(panel, name, *corner + 58 * direction + (-5, 5))
    _write(panel, f"{result.axes}.", 12, _HEIGHT - 52)
    _write(panel, f"In {result.unit} from {result.origin}. Grid: 0.25 m, 1 m below it.", 12, _HEIGHT - 32)
    _write(panel, f"Human3.6M joints; left blue, right red. {result.frame_rate:.4g} Hz.", 12, _HEIGHT - 12)
    return panel


def _panel(empty: np.ndarray, result: Poses, frame: int) -> np.ndarray:
    panel, joints = empty.copy(), _seen(result.poses[frame])
    draw_skeleton(panel, joints[:, :2], thickness=4, depths=joints[:, 2])
    state = "" if result.found[frame] else "   not found" if np.isnan(joints).all() else "   interpolated"
    _write(panel, f"frame {frame}   {result.times[frame]:.2f} s{state}", 12, 24)
    return panel
