"""Image + box -> 2D keypoints, and the person boxes themselves. Importing this needs no torch."""

from pathlib import Path
from pkgutil import resolve_name

from estimators.estimator import Estimator
from estimators.registry import ESTIMATORS, find
from estimators.spec import EstimatorSpec, Weights

__all__ = ["ESTIMATORS", "Estimator", "EstimatorSpec", "Weights", "find", "load"]


def load(name: str, weights: Path | str | None = None, device: str | None = "cpu", flip: bool = True) -> Estimator:
    """Return an estimator. Without `weights`, the published ones are downloaded. `flip` is the flip test."""
    spec = find(name)
    return resolve_name(spec.loader)(
        spec, spec.weights.file(spec.input_name, Path(weights) if weights else None), device, flip
    )
