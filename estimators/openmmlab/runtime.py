"""What OpenMMLab needs to run beside today's torch and transformers, without mmcv's compiled operations."""

import importlib
import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import torchvision
from torch import Tensor, nn

from posecore.checkpoints import load_strictly, read_checkpoint
from posecore.errors import UserError, reading

_NEVER_READ = re.compile(r"^data_preprocessor\.(mean|std)$|^ema_|\.cls_token$|\.num_batches_tracked$")
"""What the zoos' files hold from training or from older releases. It is dropped where the model has no place for it."""


class _Operations(ModuleType):
    """Stands in for `mmcv._ext`. torchvision has the two operations that common person detectors need."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)

    @staticmethod
    def roi_align_forward(features: Tensor, regions: Tensor, output: Tensor, *_: Tensor, **options: Any) -> None:
        if options["pool_mode"] != 1:
            raise UserError("This model needs mmcv's compiled max-pooling RoIAlign. Choose another config.")
        settings = options["spatial_scale"], options["sampling_ratio"], options["aligned"]
        output.copy_(torchvision.ops.roi_align(features, regions, output.shape[2:], *settings))

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*_: object, **__: object) -> NoReturn:
            raise UserError(
                f"This model needs mmcv's compiled operation `{name}`, which `make openmmlab` does not build. "
                "Choose another config, or install the full mmcv 2.1."
            )

        return refuse


@contextmanager
def quietly() -> Iterator[None]:
    """OpenMMLab's warnings about its own deprecations and scopes are nothing that a user can act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(record=True):
            yield
    finally:
        logging.disable(level)


@cache
def prepare() -> None:
    """Call before importing `mmpose.apis` or `mmdet.apis`."""
    with quietly():
        if find_spec("mmcv._ext") is None:
            operations = sys.modules["mmcv._ext"] = _Operations("mmcv._ext")
            operations.__spec__ = ModuleSpec("mmcv._ext", None)
        with suppress(ImportError):  # ViTPose's backbone is in mmpretrain, whose language models fail to import.
            importlib.import_module("mmpretrain.utils.dependency").__dict__["WITH_MULTIMODAL"] = False


def read_config(path: Path) -> Any:
    from mmengine import Config

    return Config.fromfile(path)


def load_weights(model: nn.Module, path: Path, name: str) -> None:
    """OpenMMLab's own loading would run the file's code, and does not mind if every key is wrong."""
    state, own = read_checkpoint(path).tensors("state_dict"), model.state_dict()
    state = {key: tensor for key, tensor in state.items() if key in own or not _NEVER_READ.search(key)}
    # Here, and in the hooks that this calls, each module renames the keys of its older releases.
    with quietly(), reading(path, f"the weights of {name}"):
        for prefix, module in model.named_modules():
            module._load_from_state_dict(state, f"{prefix}." if prefix else "", {}, False, [], [], [])
    load_strictly(model, state, path, name)
