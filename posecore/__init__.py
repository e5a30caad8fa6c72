"""What every other package shares: skeletons, cameras, metrics, safe reading of files, and the error type."""

from importlib import import_module
from types import ModuleType

from posecore.errors import UserError

__all__ = ["UserError"]


def __getattr__(name: str) -> ModuleType:
    # `posecore.metrics` works after `import posecore`, yet torch is imported only by those who use it.
    if name in ("cameras", "checkpoints", "metrics", "skeletons"):
        return import_module(f"posecore.{name}")
    raise AttributeError(f"module 'posecore' has no attribute {name!r}")
