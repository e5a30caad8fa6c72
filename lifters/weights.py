"""Making, saving, loading and widening lifters."""

from pathlib import Path
from pkgutil import resolve_name

import torch
from pydantic import BaseModel, Field

from lifters.network import Conventions, Lifter
from lifters.registry import LIFTERS, LifterSpec
from posecore.checkpoints import load_strictly, read_checkpoint, save_tensors
from posecore.errors import UserError


class _Label(BaseModel):
    """The metadata of our own checkpoints."""

    lifter: str
    channels: int = Field(ge=2)
    conventions: Conventions


def new_lifter(spec: LifterSpec, channels: int, seed: int = 0, conventions: Conventions | None = None) -> Lifter:
    conventions = conventions or Conventions()
    settings = dict(spec.settings) | ({"heads": conventions.heads} if conventions.heads else {})
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        lifter: Lifter = resolve_name(spec.network)(channels, **settings)
    lifter.name, lifter.conventions = spec.name, conventions
    return lifter


def save_lifter(lifter: Lifter, path: Path) -> None:
    label = _Label(lifter=lifter.name, channels=lifter.channels, conventions=lifter.conventions)
    save_tensors(lifter.state_dict(), path, label)


def lifter_of(path: Path) -> LifterSpec:
    """Return the lifter that one of our checkpoints belongs to."""
    label = read_checkpoint(path).label(_Label)
    if label is None:
        raise UserError(f"{path} does not say which lifter it is for. Name it with --lifter.")
    return LIFTERS[label.lifter]


def load_lifter(spec: LifterSpec, path: Path) -> Lifter:
    checkpoint = read_checkpoint(path)
    if label := checkpoint.label(_Label):
        if label.lifter != spec.name:
            raise UserError(f"{path} holds {label.lifter}, not {spec.name}. Use --lifter {label.lifter}.")
        state, conventions = checkpoint.tensors(), label.conventions
    else:
        state, conventions = resolve_name(spec.network).read_published(checkpoint)
    lifter = new_lifter(spec, 2, conventions=conventions)
    key, joints = next(iter(lifter.input_layers.items()))
    channels = state[key].shape[1] // joints if key in state and state[key].ndim > 1 else 2
    if channels > 2:
        lifter = new_lifter(spec, channels, conventions=conventions)
    # Copies, so that nothing depends on the file staying as it is.
    load_strictly(lifter, {key: value.clone() for key, value in state.items()}, path, spec.name)
    return lifter.eval()


def widened(lifter: Lifter, channels: int) -> Lifter:
    """Return a copy that reads `channels`: a 2-channel lifter then gives for concatenated members what it gave for
    their mean."""
    state = lifter.state_dict()
    if channels != lifter.channels:
        if lifter.channels != 2 or channels % 2:
            raise ValueError(f"A lifter of {lifter.channels} channels cannot be widened to {channels}.")
        members = channels // 2
        for key, joints in lifter.input_layers.items():
            keypoints, others = state[key].tensor_split([2 * joints], dim=1)
            shares = keypoints.unflatten(1, (joints, 1, 2)).repeat_interleave(members, dim=2) / members
            state[key] = torch.cat([shares.flatten(1, 3), others], dim=1)
    copy = new_lifter(LIFTERS[lifter.name], channels, conventions=lifter.conventions)
    copy.load_state_dict(state)
    return copy.train(lifter.training)
