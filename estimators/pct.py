"""PCT (Geng et al., 2023): a Swin V2 that classifies a pose into tokens, and a decoder from tokens to joints."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import Mlp
from timm.models.resnet import BasicBlock
from timm.models.swin_transformer_v2 import SwinTransformerV2, WindowAttention
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, scaled_dot_product_attention

from estimators.framing import Framing
from estimators.network import PoseNetwork
from estimators.readouts import Coordinates
from posecore.checkpoints import Checkpoint, StateDict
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
        tokens = tokens + self.token_mlp(self.norm1(tokens).transpose(1, 2)).transpose(1, 2)
        return tokens + self.channel_mlp(self.norm2(tokens))


class PCT(PoseNetwork):
    readout = Coordinates()
    published_names = _PUBLISHED_NAMES
    unused = _UNUSED
    gains_from_export = False  # It is a tenth faster, but PCT-B would take over 2 GB.
    replayable = True

    def __init__(
        self,
        framing: Framing,
        width: int,
        depths: Sequence[int],
        heads: Sequence[int],
        window: int = 16,
        head_width: int = 256,
        tokens: tuple[int, int] = (34, 64),
        codebook: tuple[int, int] = (2048, 512),
        mixers: int = 4,
        pixels_per_unit: float = 1,
    ) -> None:
        """`tokens` and `codebook` are a count and a width. A new network needs `pixels_per_unit` to span the crop."""
        super().__init__(framing)
        self.pixels_per_unit = pixels_per_unit
        self.backbone = SwinTransformerV2(
            framing.width,
            embed_dim=width,
            depths=depths,
            num_heads=heads,
            window_size=window,
            pretrained_window_sizes=(12, 12, 12, 6),
            drop_path_rate=0,
            num_classes=0,
        )
        for module in self.backbone.modules():
            if isinstance(module, nn.LayerNorm):
                module.eps = 1e-6
        (count, token_width), (codes, code_width), joints = tokens, codebook, 17
        side, flat = framing.width // 2 ** (len(depths) + 1), count * token_width
        self.reduce = nn.Sequential(
            nn.Conv2d(self.backbone.num_features, head_width, 1, bias=False), nn.BatchNorm2d(head_width), nn.ReLU()
        )
        self.refine = nn.Sequential(BasicBlock(head_width, head_width), BasicBlock(head_width, head_width))
        self.to_tokens = nn.Sequential(
            nn.Linear(side * side * head_width, flat), nn.LayerNorm(flat), nn.ReLU(), nn.Unflatten(1, tokens)
        )
        self.mix_tokens = nn.Sequential(*(_Mixer(count, token_width, 4 * token_width) for _ in range(mixers)))
        self.classify = nn.Sequential(
            nn.Linear(token_width, token_width), nn.LayerNorm(token_width), nn.ReLU(), nn.Linear(token_width, codes)
        )
        self.codebook = nn.Parameter(4 * torch.randn(codes, code_width))
        self.tokens_to_joints = nn.Linear(count, joints)
        to_pixels = nn.Linear(32, 2)
        nn.init.constant_(to_pixels.bias, framing.width / 2 / pixels_per_unit)
        self.decode = nn.Sequential(nn.Linear(code_width, 32), _Mixer(joints, 32, 64), nn.LayerNorm(32), to_pixels)

    def logits(self, crops: Tensor) -> Tensor:
        """(N, tokens, codes)."""
        features = self.refine(self.reduce(self.backbone.forward_features(crops).permute(0, 3, 1, 2)))
        return self.classify(self.mix_tokens(self.to_tokens(features.permute(0, 2, 3, 1).flatten(1))))

    def forward(self, crops: Tensor) -> Tensor:
        """(N, 17, 3): x, y in the crop, and one score for all joints, the mean top logit, which is no probability."""
        logits = self.logits(crops)
        tokens = logits.softmax(-1) @ self.codebook
        points = self.decode(self.tokens_to_joints(tokens.transpose(1, 2)).transpose(1, 2)) * self.pixels_per_unit
        score = logits.amax(-1).mean(-1)
        return torch.cat([points, score[:, None, None].expand(-1, points.shape[1], 1)], dim=-1)

    def heavy_blocks(self) -> list[nn.Module]:
        # Not the attention, which scales its cosines by up to 100, and their rounding with them.
        return [block.mlp for stage in self.backbone.layers for block in stage.blocks]

    @torch.no_grad()
    def freeze(self) -> None:
        """Compute, once the weights are final, the tables that timm would compute on every call."""
        for stage in self.backbone.layers:
            for block in stage.blocks:
                block.attn_mask = block.get_attn_mask(device=self.codebook.device, dtype=self.codebook.dtype)
                block.attn = _FrozenWindowAttention(block.attn)

    @classmethod
    def read_published(cls, checkpoint: Checkpoint, framing: Framing) -> tuple[StateDict, dict[str, Any]]:
        if "keypoint_head.cls_pred_layer.weight" not in checkpoint.tensors("state_dict", "model"):
            raise UserError(
                f"{checkpoint.path} is not PCT: it has no token classifier. The authors' share has other models under "
                "the same file names; take the one in its `pct` folder."
            )
        return super().read_published(checkpoint, framing)
