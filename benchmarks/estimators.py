"""One crop with the flip test, beside the authors' network where a checkout is given.

    python -m benchmarks.estimators [--vitpose-repo DIR] [--pct-repo DIR] [--moganet-repo DIR] [--transpose-repo DIR]

Ours is the whole call: crop, both passes and decoding. The authors' is two passes of their network alone, which is
less than their code does. Where their head belongs to the old MMPose, the same layers stand in; PCT's is left out.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import estimators
from benchmarks.timing import side_by_side
from estimators.heads import DeconvolutionHead
from tests import standin
from tests.shared import SHARED


def module_at(path, registry=()):
    """Import one file of a checkout. The OpenMMLab release that it registers itself with is not installed."""
    absent = mock.MagicMock(BaseBackbone=torch.nn.Module)
    absent.BACKBONES.register_module.return_value = lambda network: network
    spec = importlib.util.spec_from_file_location(f"authors.backbones.{path.stem}", path)
    module = importlib.util.module_from_spec(spec)
    added = dict.fromkeys(("mmcv", "mmdet", "mmpose", "mmseg")) | dict.fromkeys(registry, absent)
    sys.modules.update(added | {spec.name: module})
    spec.loader.exec_module(module)
    return module


def vitpose(repo):
    registry = ("authors", "authors.builder", "authors.backbones.base_backbone")
    module = module_at(repo / "mmpose/models/backbones/vit.py", registry)
    return torch.nn.Sequential(module.ViT((256, 192), qkv_bias=True), DeconvolutionHead(768, 2))


def pct(repo):
    registry = ("mmpose", "mmpose.models.builder", "mmcv", "mmcv.utils", "utils", "utils.ckpt_load")
    config = {}
    exec((repo / "configs/pct_base_classifier.py").read_text().partition("train_pipeline")[0], config)
    settings = {key: value for key, value in config["model"]["backbone"].items() if key != "type"}
    return module_at(repo / "models/pct_swin_v2.py", registry).SwinV2TransformerRPE2FC(
        **settings | {"use_checkpoint": False}
    )


def moganet(repo):
    backbone, head = module_at(repo / "models/moganet.py").MogaNet(arch="base"), DeconvolutionHead(512, 3)
    backbone.fork_feat = True
    backbone.register_forward_hook(lambda module, crops, stages: stages[-1])
    return torch.nn.Sequential(backbone, head)


def transpose(repo):
    import yaml
    from addict import Dict

    config = repo / "experiments/coco/transpose_h/TP_H_w48_256x192_stage3_1_4_d96_h192_relu_enc6_mh1.yaml"
    return module_at(repo / "lib/models/transpose_h.py").TransPoseH(Dict(yaml.safe_load(config.read_text())))


CASES = {"vitpose-b": vitpose, "pct-b": pct, "moganet-b-384": moganet, "transpose-h-a6": transpose}


def compare(case, authors, weights):
    standin.write(SHARED / "parity" / case, weights)
    estimator = estimators.load(case, weights=weights)
    image = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    crop = torch.rand(1, 3, estimator.framing.height, estimator.framing.width)

    @torch.no_grad()
    def theirs():
        authors.eval()
        authors(crop), authors(crop.flip(3))

    side_by_side(
        f"{case}, one crop with flip test", lambda: estimator(image, [[300, 200, 600, 800]]), authors and theirs, 7
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for build in CASES.values():
        parser.add_argument(f"--{build.__name__}-repo", type=Path)
    repos = vars(parser.parse_args())
    for case, build in CASES.items():
        repo = repos[f"{build.__name__}_repo"]
        with tempfile.TemporaryDirectory() as folder:
            compare(case, repo and build(repo), Path(folder) / "standin.pth")


if __name__ == "__main__":
    main()
