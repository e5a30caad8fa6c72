"""ViTPose (Xu et al., 2022), from the authors', Hugging Face's or OpenMMLab's checkpoint layout."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.functional import interpolate

from estimators import decoding
from estimators.heads import DeconvolutionHead
from estimators.spec import EstimatorSpec
from estimators.topdown import Heatmaps, TopDown, with_weights
from posecore.checkpoints import StateDict, read_checkpoint, translate
from posecore.errors import UserError, reading

_PATCH = 16


class _SimpleHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.final_layer = nn.Conv2d(width, 17, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.final_layer(interpolate(features.relu(), scale_factor=4, mode="bilinear"))


class ViTPose(nn.Module):
    def __init__(
        self, width: int, depth: int, heads: int, simple_head: bool = False, tokens: int = 192, eps: float = 1e-6
    ) -> None:
        super().__init__()
        norm = partial(nn.LayerNorm, eps=eps)
        self.embed_patches = nn.Conv2d(3, width, _PATCH, _PATCH, padding=2)
        self.positions = nn.Parameter(torch.zeros(1, tokens, width))
        self.blocks = nn.Sequential(*(Block(width, heads, qkv_bias=True, norm_layer=norm) for _ in range(depth)))
        self.norm = norm(width)
        self.head = _SimpleHead(width) if simple_head else DeconvolutionHead(width, doublings=2)

    def forward(self, crops: Tensor) -> Tensor:
        patches = self.embed_patches(crops)
        tokens = self.norm(self.blocks(patches.flatten(2).mT + self.positions))
        return self.head(tokens.mT.unflatten(2, patches.shape[2:]))


@dataclass(frozen=True)
class _Release:
    """The tensors under our names, and the details in which each release's own code differs."""

    state: StateDict
    decode: decoding.Decoder
    eps: float = 1e-6
    adds_class_position: bool = True


def _authors(state: StateDict) -> _Release:
    names = [(r"^backbone\.", ""), ("^patch_embed.proj", "embed_patches"), ("^pos_embed", "positions")]
    names += [("^last_norm", "norm"), ("^keypoint_head", "head")]
    return _Release(translate(state, names, unused=[r"^backbone\.cls_token$"]), decoding.udp)


def _openmmlab(state: StateDict) -> _Release:
    names = [(r"^backbone\.", ""), ("^patch_embed.projection", "embed_patches"), ("^pos_embed", "positions")]
    names += [("^layers", "blocks"), ("^ln1", "norm"), (r"\.ln(\d)", r".norm\1")]
    names += [("ffn.layers.0.0", "mlp.fc1"), ("ffn.layers.1", "mlp.fc2")]
    state = translate(state, names, unused=[r"^backbone\.cls_token$", r"^data_preprocessor\.(mean|std)$"])
    return _Release(state, partial(decoding.udp, blur=decoding.blurred_to_same_peak), adds_class_position=False)


def _hugging_face(state: StateDict, config: Path) -> _Release:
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
    eps = 1e-12
    if config.exists():
        with reading(config, "a Hugging Face configuration"):
            eps = float(json.loads(config.read_bytes()).get("backbone_config", {}).get("layer_norm_eps", eps))
    blur = partial(decoding.blurred, sigma=0.8, border=cv2.BORDER_REFLECT)
    return _Release(state, partial(decoding.udp, blur=blur), eps)


def load(spec: EstimatorSpec, path: Path, device: str | None, flip: bool) -> TopDown:
    tensors = read_checkpoint(path).tensors("state_dict")
    if any(".experts." in key for key in tensors):
        raise UserError(f"{path} is ViTPose+, which is another architecture. Give a plain ViTPose checkpoint.")
    if "backbone.embeddings.position_embeddings" in tensors:
        release = _hugging_face(tensors, path.with_name("config.json"))
    else:
        release = _openmmlab(tensors) if "backbone.patch_embed.projection.weight" in tensors else _authors(tensors)
    assert spec.framing is not None
    state, tokens = release.state, spec.framing.width * spec.framing.height // _PATCH**2
    # There is no class token, yet the files keep its position. The authors add it to every token.
    if (table := state.get("positions")) is not None and table.shape[:2] == (1, tokens + 1):
        state["positions"] = table[:, 1:] + table[:, :1] if release.adds_class_position else table[:, 1:]
    network = with_weights(lambda: ViTPose(**spec.settings, tokens=tokens, eps=release.eps), state, path, spec.name)
    return TopDown(network, spec, Heatmaps(release.decode), device, flip)
