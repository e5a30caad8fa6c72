"""Any Hugging Face object detector as a person detector."""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection
from transformers.utils import logging

from estimators.spec import HUB_WEIGHTS_FILE
from posecore.devices import choose_device, full_precision
from posecore.errors import UserError, listing, reading

_LOWEST_SCORE = 0.1


class HubDetector:
    def __init__(self, folder: Path, device: str | None) -> None:
        logging.set_verbosity_error()  # Its loading report is checked below.
        logging.disable_progress_bar()
        with reading(folder / HUB_WEIGHTS_FILE, "a Hugging Face object detector"):
            self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            model, report = AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
            )
        left_over = [key for key in report["unexpected_keys"] if not key.endswith("num_batches_tracked")]
        if wrong := sorted([*report["missing_keys"], *left_over]):
            raise UserError(f"{folder}: the weights do not fit the config. Missing or left over: {listing(wrong, 3)}.")
        self._people = [index for index, label in model.config.id2label.items() if label.lower() == "person"]
        if not self._people:
            raise UserError(f"{folder} has no class 'person'. Choose a detector of people.")
        self._model = model.eval().to(choose_device(device))

    @torch.inference_mode()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        inputs = self._processor(images=image, return_tensors="pt", input_data_format="channels_last")
        with full_precision():
            outputs = self._model(**inputs.to(self._model.device))
        (found,) = self._processor.post_process_object_detection(outputs, _LOWEST_SCORE, [image.shape[:2]])
        detections = torch.column_stack([found["boxes"], found["scores"]]).cpu().numpy()
        return detections[np.isin(found["labels"].cpu().numpy(), self._people)]
