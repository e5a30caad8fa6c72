"""From heatmaps (N, joints, height, width) to points (N, joints, 2) in heatmap cells, as each family does it."""

from collections.abc import Callable

import cv2
import numpy as np

Decoder = Callable[[np.ndarray], np.ndarray]
_KERNEL = (11, 11)


def _peaks(heatmaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first maximum of each map as x, y, and whether it is positive."""
    flat = heatmaps.reshape(*heatmaps.shape[:2], -1)
    y, x = np.divmod(flat.argmax(axis=-1), heatmaps.shape[-1])
    return np.stack([x, y], axis=-1), flat.max(axis=-1, keepdims=True) > 0


def _around(maps: np.ndarray, peaks: np.ndarray) -> Callable[[int, int], np.ndarray]:
    """Return a function of an offset that reads each map beside its peak. The border repeats."""
    people, joints = np.indices(maps.shape[:2])
    height, width = maps.shape[2:]
    return lambda dx, dy: maps[
        people, joints, (peaks[..., 1] + dy).clip(0, height - 1), (peaks[..., 0] + dx).clip(0, width - 1)
    ]


def _gradient(at: Callable[[int, int], np.ndarray]) -> np.ndarray:
    return np.stack([at(1, 0) - at(-1, 0), at(0, 1) - at(0, -1)], axis=-1) / 2


def _newton_step(gradient: np.ndarray, xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> np.ndarray:
    """Towards the top of the local quadratic; 0 where it has none."""
    (dx, dy), xx, xy, yy = np.moveaxis(gradient, -1, 0), *(each.astype(np.float64) for each in (xx, xy, yy))
    determinant = (xx * yy - xy * xy)[..., None]
    step = np.stack([xy * dy - yy * dx, xy * dx - xx * dy], axis=-1)
    return np.divide(step, determinant, out=np.zeros_like(step), where=determinant != 0)


def _is_inside(peaks: np.ndarray, heatmaps: np.ndarray, far_margin: int) -> np.ndarray:
    height, width = heatmaps.shape[2:]
    inside = (peaks >= 2) & (peaks <= (width - far_margin, height - far_margin))
    return inside[..., :1] & inside[..., 1:]


def blurred(heatmaps: np.ndarray, sigma: float = 2.0, border: int = cv2.BORDER_REFLECT_101) -> np.ndarray:
    maps = np.ascontiguousarray(heatmaps).reshape(-1, *heatmaps.shape[2:])
    return np.stack([cv2.GaussianBlur(each, _KERNEL, sigma, borderType=border) for each in maps]).reshape(
        heatmaps.shape
    )


def blurred_to_same_peak(heatmaps: np.ndarray) -> np.ndarray:
    """Blur with zeros outside, and scale each map back to its maximum."""
    smooth = blurred(heatmaps, border=cv2.BORDER_CONSTANT)
    before, after = (each.max(axis=(2, 3), keepdims=True) for each in (heatmaps, smooth))
    return smooth * np.divide(before, after, out=np.ones_like(after), where=after != 0)


def quarter_shift(heatmaps: np.ndarray) -> np.ndarray:
    """The peak, moved a quarter of a cell towards its higher neighbours."""
    peaks, positive = _peaks(heatmaps)
    shift = np.sign(_gradient(_around(heatmaps, peaks))) / 4
    return np.where(positive, peaks + shift * _is_inside(peaks, heatmaps, 2), -1)


def udp(heatmaps: np.ndarray, blur: Callable[[np.ndarray], np.ndarray] = blurred) -> np.ndarray:
    """UDP's decoding (Huang et al., 2020): one Newton step on the log of the blurred map."""
    peaks, positive = _peaks(heatmaps)
    at = _around(np.log(blur(heatmaps).clip(0.001, 50)), peaks)
    xx, yy = at(1, 0) - 2 * at(0, 0) + at(-1, 0), at(0, 1) - 2 * at(0, 0) + at(0, -1)
    xy = (at(1, 1) - 2 * at(0, 0) + at(-1, -1) - xx - yy) / 2
    ridge = np.float64(np.finfo(np.float32).eps)
    return np.where(positive, peaks + _newton_step(_gradient(at), xx + ridge, xy, yy + ridge), -1)


def dark(heatmaps: np.ndarray) -> np.ndarray:
    """DARK's decoding (Zhang et al., 2020): the same with wider differences, and only away from the border."""
    peaks, positive = _peaks(heatmaps)
    at = _around(np.log(blurred_to_same_peak(heatmaps).clip(1e-10)), peaks)
    xx, yy = (at(2, 0) - 2 * at(0, 0) + at(-2, 0)) / 4, (at(0, 2) - 2 * at(0, 0) + at(0, -2)) / 4
    xy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4
    return np.where(positive, peaks + _newton_step(_gradient(at), xx, xy, yy) * _is_inside(peaks, heatmaps, 3), 0)
