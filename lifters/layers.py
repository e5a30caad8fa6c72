"""Layers that do the same as torch's, in less time or memory."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


class Dropout(nn.Dropout):
    """On a CPU, where one thread draws all random numbers, each 64-bit draw decides four values instead of one."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and 0 < self.p < 1):
            return super().forward(values)
        draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = draws[: values.numel()].view(values.shape).to(values.dtype).ge_(round((self.p - 0.5) * 2**16))
        return values * kept.div_(1 - self.p)


def recomputed(layers: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Keep only `values` for the backward pass. A product that ends `layers` is not repeated there, only what leads
    up to it."""
    if not values.requires_grad:
        return layers(values)
    return checkpoint(layers, values, use_reentrant=False, preserve_rng_state=False)
