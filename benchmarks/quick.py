"""Whether `quick` orders inputs as training to convergence does.

    python -m benchmarks.quick CMU_WORKSPACE [--steps 300,1000] [--reference-steps 6000,12000]

The workspace is `prepare studio --motion` of the CMU motion. It gains three inputs with the same 2D error, of
different kinds, and their `average` and `concatenate`. Two inputs differ if all seeds of one beat all of the other.
"""

import argparse
import contextlib
import itertools
import json
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import lifters
from benchmarks.timing import seconds
from pipeline.api import Study
from pipeline.lifting.data import lifted, training_set
from pipeline.workspace import Workspace
from posecore import acceleration
from posecore.devices import choose_device
from posecore.skeletons import H36M
from posecore.training import Trainer

LIFTER = "poseformerv2-mini"
KINDS, MERGES = ("offset", "jitter", "swaps"), ("average", "concatenate")
INPUTS = [*KINDS, *MERGES]
LEGS, ARMS = [1, 2, 3, 4, 5, 6], [11, 12, 13, 14, 15, 16]


def changes(kind, truth, random):
    """What a kind of error adds to one sequence's true pixels, before it is scaled."""
    size = np.ptp(truth, axis=1).max(axis=1)[:, None, None]
    if kind == "offset":  # The same in every sequence, as between two conventions of labelling.
        return size * np.random.default_rng(1).normal(size=(17, 2))
    if kind == "jitter":
        return size * random.normal(size=truth.shape)
    swapped = np.zeros(truth.shape[:2], bool)
    for limbs in (LEGS, ARMS):  # For ten frames at a time, in a fifth of all.
        swapped[:, limbs] = (random.random(len(truth) // 10 + 1) < 0.2).repeat(10)[: len(truth), None]
    return swapped[..., None] * (truth[:, H36M.mirror] - truth)


def add_inputs(workspace):
    study, dataset, random = Study(workspace.folder), workspace.dataset, np.random.default_rng(0)
    truths = [dataset.pixels(each) for each in dataset.sequences]
    added = {kind: [changes(kind, truth, random) for truth in truths] for kind in KINDS}
    errors = {kind: np.linalg.norm(np.concatenate(added[kind]), axis=-1).mean() for kind in KINDS}
    for kind in KINDS:
        positions = {}
        for sequence, truth, change in zip(dataset.sequences, truths, added[kind], strict=True):
            views = positions.setdefault(sequence.subject, {}).setdefault(sequence.take, [])
            views.append((truth + change * errors["swaps"] / errors[kind]).astype(np.float32))
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder) / "2d.npz", positions_2d=positions, metadata={"layout_name": "h36m"})
            study.import_keypoints(path, kind, replace=True)
    for strategy in MERGES:
        study.merge(strategy, members=KINDS)


def mpjpe(lifter, input_):
    """The mean of the actions' means, for a lifter that is in no workspace."""
    errors = defaultdict(list)
    for each in input_.split.test:
        poses = lifted(lifter, input_, each)
        errors[each.action].append(np.linalg.norm(poses - poses[:, :1] - input_.dataset.poses(each), axis=-1))
    return 1000 * float(np.mean([np.nanmean(np.concatenate(each)) for each in errors.values()]))


def from_scratch(workspace, steps, seeds):
    """The paper's settings, with a cosine that ends at zero in place of its 200 epochs of slow decay."""
    paper, device = lifters.LIFTERS[LIFTER].recipes["paper"].each_input, choose_device()
    schedule = replace(paper, steps=steps, batch_size=512, learning_rate=3e-3, epoch_decay=None, warmup=0.02)
    trainers = {}
    for input_ in map(workspace.fresh_input, INPUTS):
        networks = [lifters.create(LIFTER, 2 * input_.pairs, seed=seed) for seed in range(seeds)]
        data = training_set(input_, networks[0], device)
        trainers[input_] = [Trainer(network, data, schedule, seed) for seed, network in enumerate(networks)]
    # One miniature leaves a GPU nearly idle, so all take turns, each with a stream and a cuBLAS workspace of its own.
    turns = [(each, torch.Stream(device)) for group in trainers.values() for each in group]
    for step in range(steps):
        for trainer, stream in turns:
            if step == 0:
                acceleration._recording_stream.cache_clear()
            with stream if step and device.type == "cuda" else contextlib.nullcontext():
                trainer.step()
        if step in (0, steps - 1) and device.type == "cuda":
            torch.cuda.synchronize()
    return {input_.name: [mpjpe(each.network, input_) for each in group] for input_, group in trainers.items()}


def quick(workspace, steps):
    study = Study(workspace.folder, device=str(choose_device()), quiet=True)
    shutil.rmtree(workspace.folder / "columns", ignore_errors=True)  # The table is to hold this length alone.
    taken = seconds(lambda: study.lift(LIFTER, input=INPUTS, steps=steps))
    return study.results().scores.groupby("input")["mpjpe"].agg(list).to_dict(), taken


def show(label, errors):
    cells = (f"{name} {'/'.join(f'{each:.1f}' for each in seeds)}" for name, seeds in errors.items())
    print(f"{label}: {', '.join(cells)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Workspace)
    parser.add_argument("--steps", default="", help="lengths of `quick` to try in place of its own")
    parser.add_argument("--reference-steps", default="12000", help="several show the convergence; the last counts")
    options = parser.parse_args()
    add_inputs(Workspace(options.workspace.folder))
    for steps in map(int, options.reference_steps.split(",")):
        kept = options.workspace.folder / f"from-scratch-{steps}.json"
        if not kept.exists():
            kept.write_text(json.dumps(from_scratch(options.workspace, steps, seeds=3)))
        reference = json.loads(kept.read_text())
        show(f"from scratch, {steps} steps", reference)
    ordered = [(a, b) for a, b in itertools.permutations(reference, 2) if max(reference[a]) < min(reference[b])]
    for steps in options.steps.split(","):
        errors, taken = quick(options.workspace, int(steps) if steps else None)
        show(f"quick, {steps or 'its own'} steps, {taken:.0f} s", errors)
        wrong = [f"{a} < {b}" for a, b in ordered if np.mean(errors[a]) >= np.mean(errors[b])]
        print(f"    {len(ordered) - len(wrong)} of {len(ordered)} pairs in order; missed: {', '.join(wrong) or 'none'}")


if __name__ == "__main__":
    main()
