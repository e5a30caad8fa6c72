"""Any top-down MMPose model as an estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from estimators.estimator import Estimator
from estimators.openmmlab import runtime
from estimators.spec import EstimatorSpec
from posecore.devices import choose_device, full_precision
from posecore.errors import UserError, reading
from posecore.skeletons import COCO, H36M, MPII, Skeleton, missing_for_h36m


class MMPoseModel(Estimator):
    def __init__(self, model: Any, skeleton: Skeleton, device: torch.device) -> None:
        from mmengine.dataset import Compose

        self.model, self.skeleton = model, skeleton
        self.batch_size = 2 if device.type == "cpu" else 32
        self._prepare = Compose(model.cfg.test_dataloader.dataset.pipeline)

    def _estimate(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        from mmengine.dataset import pseudo_collate

        known = {"bbox_score": np.ones(1, np.float32), **self.model.dataset_meta}
        with runtime.quietly(), torch.no_grad(), full_precision():
            samples = [
                self._prepare({"img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR), "bbox": box[None], **known})
                for image, box in zip(images, boxes.astype(np.float32), strict=True)
            ]
            people = [result.pred_instances for result in self.model.test_step(pseudo_collate(samples))]
        return np.concatenate([np.dstack([each.keypoints[..., :2], each.keypoint_scores]) for each in people])


def load(spec: EstimatorSpec, path: Path, device: str | None, flip: bool) -> MMPoseModel:
    assert spec.config is not None
    runtime.prepare()
    chosen = choose_device(device)
    with runtime.quietly(), reading(spec.config, "an MMPose config"):
        from mmpose.apis import init_model

        config = runtime.read_config(spec.config)
        if "TopdownPoseEstimator" not in str(config.model.type):
            raise UserError(f"{spec.config} is a {config.model.type}. Choose a top-down model, which takes a box.")
        if (backbone := config.model.backbone).type == "mmcls.VisionTransformer":
            # Two of the zoo's ViTPose configs still name mmpretrain's forerunner, and its argument.
            backbone.pop("output_cls_token", None)
            backbone.update(type="mmpretrain.VisionTransformer", out_type="featmap")
        if not flip:
            config.model.setdefault("test_cfg", {})["flip_test"] = False
        model = init_model(config, device="cpu")
    runtime.load_weights(model, path, spec.input_name)
    return MMPoseModel(model.to(chosen), _skeleton(spec.config, model.dataset_meta), chosen)


def _skeleton(config: Path, meta: dict[str, Any]) -> Skeleton:
    name, joints = meta["dataset_name"], tuple(each for _, each in sorted(meta["keypoint_id2name"].items()))
    # MMPose spells some joints of these differently.
    known = next((each for each in (COCO, H36M, MPII) if (each.name, len(each)) == (name, len(joints))), None)
    # Elsewhere `neck` is the neck's base, not Human3.6M's point on the face.
    renamed = {"neck": "neck_base"} | ({} if "left_eye" in joints else {"head_top": "head", "top_head": "head"})
    skeleton = known or Skeleton(name, tuple(renamed.get(joint, joint) for joint in joints))
    if missing := missing_for_h36m(skeleton.joints):
        raise UserError(f"{config} predicts {name}, which has no {', '.join(missing)}. Choose a model of whole people.")
    return skeleton
