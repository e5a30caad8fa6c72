"""Any MMDetection model as a person detector."""

from pathlib import Path

import cv2
import numpy as np

from estimators.openmmlab import runtime
from posecore.devices import choose_device
from posecore.errors import UserError, reading


class MMDetectionDetector:
    def __init__(self, config: Path, weights: Path, device: str | None) -> None:
        runtime.prepare()
        with runtime.quietly(), reading(config, "an MMDetection config"):
            from mmdet.apis import init_detector
            from mmpose.utils import adapt_mmdet_pipeline

            settings = adapt_mmdet_pipeline(runtime.read_config(config))
            self.model = init_detector(settings, palette="random", device="cpu")
            dataset = settings.test_dataloader.dataset
            classes = (dataset.get("metainfo") or self.model.dataset_meta)["classes"]
        if "person" not in classes:
            raise UserError(f"{config} has no class 'person'. Choose a detector of people.")
        self._person = list(classes).index("person")
        runtime.load_weights(self.model, weights, f"mmdet:{config.stem}")
        self.model.to(choose_device(device))

    def __call__(self, image: np.ndarray) -> np.ndarray:
        from mmdet.apis import inference_detector
        from mmengine.registry import DefaultScope

        with runtime.quietly(), DefaultScope.overwrite_default_scope("mmdet"):
            found = inference_detector(self.model, cv2.cvtColor(image, cv2.COLOR_RGB2BGR)).pred_instances.cpu().numpy()
        return np.column_stack([found.bboxes, found.scores])[found.labels == self._person]
