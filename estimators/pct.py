"""PCT (Geng et al., 2023): a Swin V2 that classifies a pose into tokens, and a decoder from tokens to joints."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from timm.layers import Mlp
from timm.models.resnet import BasicBlock
from timm.models.swin_transformer_v2 import SwinTransformerV2, WindowAttention
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, scaled_dot_product_attention

from estimators.spec import EstimatorSpec
from estimators.topdown import Coordinates, TopDown, with_weights
from posecore.checkpoints import read_checkpoint, translate
from posecore.errors import UserError

_UNUSED = (
    r"^extra_backbone\.",
    r"tokenizer\.(invisible_token|start_embed|start_img_embed|encoder|token_mlp|feature_embed|ema_)",
    r"\.(relative_coords_table|relative_position_index|attn_mask)$",  # Constants, which timm computes.
)
_PUBLISHED_NAMES = (
    # timm files each downsampling under the stage that it begins.
    *((rf"layers\.{stage}\.downsample", f"layers.{stage + 1}.downsample") for stage in (2, 1, 0)),
    (r"rpe_mlp", "cpb_mlp"),
    (r"^backbone\.norm3", "backbone.norm"),
    (r"^keypoint_head\.(tokenizer\.)?", ""),
    (r"^conv_trans", "reduce"),
    (r"^conv_head\.0", "refine"),
    (r"^mixer_trans\.ff", "to_tokens"),
    (r"^mixer_head", "mix_tokens"),
    (r"^mixer_norm_layer\.ff", "classify"),
    (r"^cls_pred_layer", "classify.3"),
    (r"^decoder_token_mlp", "tokens_to_joints"),
    (r"^decoder\.0", "decode.1"),
    (r"^decoder_start", "decode.0"),
    (r"^decoder_layer_norm", "decode.2"),
    (r"^recover_embed", "decode.3"),
    (r"layernorm", "norm"),
    (r"MLP_(\w+)\.ff\.0", r"\1_mlp.fc1"),
    (r"MLP_(\w+)\.ff\.3", r"\1_mlp.fc2"),
)


class _FrozenWindowAttention(nn.Module):
    """timm's window attention for fixed weights: the position bias is computed once, and the product is fused."""

    bias: Tensor
    scale: Tensor
    qkv_bias: Tensor

    def __init__(self, attention: WindowAttention) -> None:
        super().__init__()
        self.qkv, self.proj = attention.qkv, attention.proj
        coordinates, index = attention._make_pair_wise_relative_positions()
        table = 16 * attention.cpb_mlp(coordinates).flatten(0, 2).sigmoid()
        self.register_buffer("bias", table.T[None, :, index].contiguous())
        self.register_buffer("scale", attention.logit_scale.clamp(max=math.log(100)).exp())
        self.register_buffer("qkv_bias", torch.cat([attention.q_bias, 0 * attention.q_bias, attention.v_bias]))

    def forward(self, windows: Tensor, mask: Tensor | None = None) -> Tensor:
        qkv = linear(windows, self.qkv.weight, self.qkv_bias).unflatten(-1, (3, len(self.scale), -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        bias = self.bias if mask is None else (self.bias + mask[:, None]).repeat(len(windows) // len(mask), 1, 1, 1)
        query, key = normalize(query, dim=-1) * self.scale, normalize(key, dim=-1)
        return self.proj(scaled_dot_product_attention(query, key, value, bias, scale=1).transpose(1, 2).flatten(2))


class _Mixer(nn.Module):
    """An MLP-Mixer layer. Unlike timm's, it has its own hidden sizes and eps."""

    def __init__(self, tokens: int, width: int, channel_hidden: int) -> None:
        super().__init__()
        self.norm1, self.token_mlp = nn.LayerNorm(width), Mlp(tokens, 64)
        self.norm2, self.channel_mlp = nn.LayerNorm(width), Mlp(width, channel_hidden)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.token_mlp(self.norm1(tokens).mT).mT
        return tokens + self.channel_mlp(self.norm2(tokens))


class PCT(nn.Module):
    codebook: Tensor

    def __init__(self, width: int, depths: Sequence[int], heads: Sequence[int]) -> None:
        super().__init__()
        self.backbone = SwinTransformerV2(
            256,
            embed_dim=width,
            depths=depths,
            num_heads=heads,
            window_size=16,
            pretrained_window_sizes=(12, 12, 12, 6),
            drop_path_rate=0,
            num_classes=0,
        )
        for module in self.backbone.modules():
            if isinstance(module, nn.LayerNorm):
                module.eps = 1e-6
        tokens, token_width, codes, code_width, joints = 34, 64, 2048, 512, 17
        self.reduce = nn.Sequential(nn.Conv2d(8 * width, 256, 1, bias=False), nn.BatchNorm2d(256), nn.ReLU())
        self.refine = nn.Sequential(BasicBlock(256, 256), BasicBlock(256, 256))
        flat = tokens * token_width
        self.to_tokens = nn.Sequential(
            nn.Linear(8 * 8 * 256, flat), nn.LayerNorm(flat), nn.ReLU(), nn.Unflatten(1, (tokens, token_width))
        )
        self.mix_tokens = nn.Sequential(*(_Mixer(tokens, token_width, 256) for _ in range(4)))
        self.classify = nn.Sequential(
            nn.Linear(token_width, token_width), nn.LayerNorm(token_width), nn.ReLU(), nn.Linear(token_width, codes)
        )
        self.register_buffer("codebook", torch.zeros(codes, code_width))
        self.tokens_to_joints = nn.Linear(tokens, joints)
        self.decode = nn.Sequential(
            nn.Linear(code_width, 32), _Mixer(joints, 32, 64), nn.LayerNorm(32), nn.Linear(32, 2)
        )

    def logits(self, crops: Tensor) -> Tensor:
        """(N, tokens, codes)."""
        features = self.refine(self.reduce(self.backbone.forward_features(crops).permute(0, 3, 1, 2)))
        return self.classify(self.mix_tokens(self.to_tokens(features.permute(0, 2, 3, 1).flatten(1))))

    def forward(self, crops: Tensor) -> Tensor:
        """(N, 17, 3): x, y in the crop, and one score for all joints, the mean top logit, which is no probability."""
        logits = self.logits(crops)
        points = self.decode(self.tokens_to_joints((logits.softmax(-1) @ self.codebook).mT).mT)
        score = logits.amax(-1).mean(-1)
        return torch.cat([points, score[:, None, None].expand(-1, points.shape[1], 1)], dim=-1)

    @torch.no_grad()
    def freeze(self) -> None:
        """Compute, once the weights are final, the tables that timm would compute on every call."""
        for stage in self.backbone.layers:
            for block in stage.blocks:
                block.attn_mask = block.get_attn_mask(device=self.codebook.device, dtype=self.codebook.dtype)
                block.attn = _FrozenWindowAttention(block.attn)


def load(spec: EstimatorSpec, path: Path, device: str | None, flip: bool) -> TopDown:
    tensors = read_checkpoint(path).tensors("state_dict", "model")
    if "keypoint_head.cls_pred_layer.weight" not in tensors:
        raise UserError(
            f"{path} does not fit {spec.name}: it has no token classifier. The authors' share has other models under "
            "the same file names; take the one in its `pct` folder."
        )
    network = with_weights(lambda: PCT(**spec.settings), translate(tensors, _PUBLISHED_NAMES, _UNUSED), path, spec.name)
    assert isinstance(network, PCT)
    network.freeze()
    return TopDown(network, spec, Coordinates(), device, flip)
