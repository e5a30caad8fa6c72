"""ViTPose (Xu et al., 2022), from the authors', Hugging Face's or OpenMMLab's checkpoint layout."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.functional import interpolate

from estimators import decoding
from estimators.framing import Framing
from estimators.heads import DeconvolutionHead
from estimators.network import PoseNetwork
from estimators.readouts import Heatmaps
from posecore.checkpoints import Checkpoint, StateDict, translate
from posecore.errors import UserError, reading

_PATCH = 16
# Each release's own code smooths the heatmaps a little differently.
_BLURS: dict[str, decoding.Decoder] = {
    "authors": decoding.blurred,
    "openmmlab": decoding.blurred_to_same_peak,
    "hugging-face": partial(decoding.blurred, sigma=0.8, border=cv2.BORDER_REFLECT),
}


class _SimpleHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.final_layer = nn.Conv2d(width, 17, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.final_layer(interpolate(features.relu(), scale_factor=4, mode="bilinear"))


class ViTPose(PoseNetwork):
    gains_from_export = gains_from_compiling = replayable = True

    def __init__(
        self,
        framing: Framing,
        width: int,
        depth: int,
        heads: int,
        simple_head: bool = False,
        head_width: int = 256,
        release: str = "authors",
        eps: float = 1e-6,
    ) -> None:
        super().__init__(framing)
        self.readout = Heatmaps(partial(decoding.udp, blur=_BLURS[release]))
        norm = partial(nn.LayerNorm, eps=eps)
        self.embed_patches = nn.Conv2d(3, width, _PATCH, _PATCH, padding=2)
        self.positions = nn.Parameter(0.1 * torch.randn(1, _tokens(framing), width))
        self.blocks = nn.Sequential(*(Block(width, heads, qkv_bias=True, norm_layer=norm) for _ in range(depth)))
        self.norm = norm(width)
        self.head = _SimpleHead(width) if simple_head else DeconvolutionHead(width, 2, head_width)

    def forward(self, crops: Tensor) -> Tensor:
        patches = self.embed_patches(crops)
        tokens = self.norm(self.blocks(patches.flatten(2).transpose(1, 2) + self.positions))
        return self.head(tokens.transpose(1, 2).unflatten(2, patches.shape[2:]))

    def heavy_blocks(self) -> list[nn.Module]:
        upsampling = [self.head.deconv_layers] if isinstance(self.head, DeconvolutionHead) else []
        return [self.embed_patches, *self.blocks, *upsampling]

    @classmethod
    def read_published(cls, checkpoint: Checkpoint, framing: Framing) -> tuple[StateDict, dict[str, Any]]:
        tensors, path = checkpoint.tensors("state_dict"), checkpoint.path
        if any(".experts." in key for key in tensors):
            raise UserError(f"{path} is ViTPose+, which is another architecture. Give a plain ViTPose checkpoint.")
        details: dict[str, Any]
        if "backbone.embeddings.position_embeddings" in tensors:
            state, details = _hugging_face(tensors), {"release": "hugging-face", "eps": _hugging_face_eps(path)}
        elif "backbone.patch_embed.projection.weight" in tensors:
            state, details = _openmmlab(tensors), {"release": "openmmlab"}
        else:
            state, details = _authors(tensors), {"release": "authors"}
        # There is no class token, yet the files keep its position. OpenMMLab drops it; the others add it to all.
        if (table := state.get("positions")) is not None and table.shape[:2] == (1, _tokens(framing) + 1):
            state["positions"] = table[:, 1:] + table[:, :1] * (details["release"] != "openmmlab")
        return state, details


def _tokens(framing: Framing) -> int:
    return framing.width * framing.height // _PATCH**2


def _authors(state: StateDict) -> StateDict:
    names = [(r"^backbone\.", ""), ("^patch_embed.proj", "embed_patches"), ("^pos_embed", "positions")]
    names += [("^last_norm", "norm"), ("^keypoint_head", "head")]
    return translate(state, names, unused=[r"^backbone\.cls_token$"])


def _openmmlab(state: StateDict) -> StateDict:
    names = [(r"^backbone\.", ""), ("^patch_embed.projection", "embed_patches"), ("^pos_embed", "positions")]
    names += [("^layers", "blocks"), ("^ln1", "norm"), (r"\.ln(\d)", r".norm\1")]
    names += [("ffn.layers.0.0", "mlp.fc1"), ("ffn.layers.1", "mlp.fc2")]
    return translate(state, names, unused=[r"^backbone\.cls_token$", r"^data_preprocessor\.(mean|std)$"])


def _hugging_face(state: StateDict) -> StateDict:
    names = [(r"^backbone\.", ""), ("^embeddings.patch_embeddings.projection", "embed_patches")]
    names += [("^embeddings.position_embeddings", "positions"), ("^encoder.layer", "blocks"), ("^layernorm", "norm")]
    names += [("layernorm_before", "norm1"), ("layernorm_after", "norm2"), ("attention.output.dense", "attn.proj")]
    names += [("head.deconv1", "head.deconv_layers.0"), ("head.batchnorm1", "head.deconv_layers.1")]
    names += [("head.deconv2", "head.deconv_layers.3"), ("head.batchnorm2", "head.deconv_layers.4")]
    state = translate(state, [*names, ("head.conv", "head.final_layer")])
    for query in [key for key in state if ".attention.attention.query." in key]:
        parts = [query.replace("query", part) for part in ("query", "key", "value")]
        if all(part in state and state[part].shape == state[query].shape for part in parts):
            state[query.replace("attention.attention.query", "attn.qkv")] = torch.cat([state.pop(key) for key in parts])
    return state


def _hugging_face_eps(weights: Path) -> float:
    config, default = weights.with_name("config.json"), 1e-12
    if not config.exists():
        return default
    with reading(config, "a Hugging Face configuration"):
        return float(json.loads(config.read_bytes()).get("backbone_config", {}).get("layer_norm_eps", default))
