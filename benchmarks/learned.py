"""`learned` beside the best single estimator and the paper's four merges, on a studio of a given seed.

    python -m benchmarks.learned [--studio-seed 7] [--lifter poseformerv2-mini] [--workspace DIR]

`learned` was developed on seed 0. About twelve minutes on one core; with --workspace, a second run reads the first's.
"""

import argparse
import statistics
import tempfile

from pipeline.api import Study
from pipeline.commands.demo import ESTIMATORS
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import errors_2d

PAPERS_MERGES = ["wta", "average", "weighted", "concatenate"]


def measure(study, studio_seed, lifter):
    study.prepare("studio", seed=studio_seed)
    study.extract(ESTIMATORS)
    for strategy in (*PAPERS_MERGES, "robust", "learned"):
        study.merge(strategy)
    scores = study.lift(lifter, input=[*PAPERS_MERGES, "learned", "learned-single"], seeds=3).scores
    seeds = scores[scores["lifter"] == lifter].groupby("input")["mpjpe"].agg(list).to_dict()
    return {each.name: errors_2d([each], "test").mean() for each in Workspace(study.folder).inputs()}, seeds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studio-seed", type=int, default=7)
    parser.add_argument("--lifter", default="poseformerv2-mini")
    parser.add_argument("--workspace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pixels, seeds = measure(Study(options.workspace or scratch), options.studio_seed, options.lifter)
    print(f"\nStudio seed {options.studio_seed}, test subjects: 2D error, and MPJPE of {options.lifter} by seed")
    millimetres = {name: statistics.mean(each) for name, each in seeds.items()}
    for name, error in pixels.items():
        lifted = f"{millimetres[name]:6.2f} mm  {[round(each, 2) for each in seeds[name]]}" if name in seeds else ""
        print(f"{name:<16} {error:5.3f} px {lifted}")
    gain = 1 - pixels["learned"] / min(pixels[name] for name in ESTIMATORS)
    margin = min(millimetres[name] for name in PAPERS_MERGES) - millimetres["learned"]
    print(f"learned's 2D error is {gain:.1%} below the best estimator's (the target is 15%).")
    print(f"Its MPJPE is {margin:.2f} mm below that of the paper's best merge (the target is above 0).")


if __name__ == "__main__":
    main()
