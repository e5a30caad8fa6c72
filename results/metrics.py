"""The metrics by name. Each is computed from stored poses, so adding one trains nothing."""

from dataclasses import dataclass

from posecore.registry import Registry


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str
    measure: str
    """ "module:function" of a function `Lifted` -> (frames, 17), NaN where it has no value."""
    pools_frames: bool = False
    """Whether every frame weighs the same. Otherwise every action does, however long it is."""
    higher_is_better: bool = False
    joints: tuple[int, ...] | None = None
    """Those that count, where a data set's protocol leaves some out."""
    revision: int = 1
    """Raise it when the numbers change, and stored values are computed again."""
    meaning: str = ""
    """What it measures, for a reader who does not know the label."""

    @property
    def sign(self) -> int:
        """What turns a difference of scores into one that is better below 0."""
        return -1 if self.higher_is_better else 1


def _built_in(name: str, label: str, unit: str, meaning: str, measure: str = "", **traits: bool) -> Metric:
    return Metric(name, label, unit, f"posecore.measures:{measure or name}", meaning=meaning, **traits)  # type: ignore[arg-type]


_DISTANCE, _SHARE = "the mean distance of a joint from its true place", {"pools_frames": True, "higher_is_better": True}
METRICS = Registry(
    "metric",
    "liftbench.metrics",
    [
        _built_in("mpjpe", "MPJPE", "mm", _DISTANCE),
        _built_in("mpjpe_frames", "MPJPE over all frames", "mm", _DISTANCE, "mpjpe", pools_frames=True),
        _built_in("p_mpjpe", "P-MPJPE", "mm", f"{_DISTANCE} once the pose is scaled and turned to fit"),
        _built_in("n_mpjpe", "N-MPJPE", "mm", f"{_DISTANCE} once the pose is scaled to fit"),
        _built_in("mpjve", "MPJVE", "mm", "the mean error of a joint's movement from one frame to the next"),
        _built_in("pck", "PCK", "%", "the share of joints within 150 mm of their true place", "pck", **_SHARE),
        _built_in("auc", "AUC", "%", "the share of joints within a limit, averaged over 0 to 150 mm", "auc", **_SHARE),
        _built_in("coverage", "Joints found", "%", "the share of joints that the input found", "coverage", **_SHARE),
    ],
)
