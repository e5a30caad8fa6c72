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


def _built_in(name: str, label: str, unit: str, measure: str = "", **traits: bool) -> Metric:
    return Metric(name, label, unit, f"posecore.measures:{measure or name}", **traits)  # type: ignore[arg-type]


METRICS = Registry(
    "metric",
    "liftbench.metrics",
    [
        _built_in("mpjpe", "MPJPE", "mm"),
        _built_in("mpjpe_frames", "MPJPE over all frames", "mm", "mpjpe", pools_frames=True),
        _built_in("p_mpjpe", "P-MPJPE", "mm"),
        _built_in("n_mpjpe", "N-MPJPE", "mm"),
        _built_in("mpjve", "MPJVE", "mm"),
        _built_in("pck", "PCK", "%", pools_frames=True, higher_is_better=True),
        _built_in("auc", "AUC", "%", pools_frames=True, higher_is_better=True),
        _built_in("coverage", "Joints found", "%", pools_frames=True, higher_is_better=True),
    ],
)
