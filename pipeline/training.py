"""Training a network into a folder of the workspace, for `lift` and `finetune`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from pipeline.jobs.board import DeviceFullError
from pipeline.workspace.trainings import TrainingFolder
from posecore.devices import is_out_of_memory
from posecore.errors import UserError
from posecore.files import write_text
from posecore.schedule import Schedule
from posecore.training import CurvePoint, DivergedError, Samples, Trainable, train
from results.text import as_csv


def train_into(
    folder: TrainingFolder,
    network: Trainable,
    data: Samples,
    schedule: Schedule,
    seed: int,
    save: Callable[[Path], None],
    on_step: Callable[[int], None],
) -> None:
    """Begin or resume the training. `save` writes the network's present weights."""
    try:
        curve = train(network, data, schedule, seed, folder.state, on_step)
    except DivergedError as error:
        save(folder.last_good)
        raise UserError(f"{error}. The last good state is {folder.last_good}. Try a lower --learning-rate.") from error
    write_text(folder.curve, as_csv(CurvePoint._fields, curve, ".6g"))
    save(folder.weights)
    folder.state.unlink(missing_ok=True)


@contextmanager
def memory_advice(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise DeviceFullError(f"{device} ran out of memory. Lower --batch-size.") from error
