"""A weight-only int4 matmul. PyTorch holds two of b's rows in each row of bytes."""

import torch


def matmul(
    a: torch.Tensor, b: torch.Tensor, b_scales: torch.Tensor, b_zeros: torch.Tensor
) -> torch.Tensor:
    codes = torch.stack([b & 15, b >> 4], dim=1).reshape(len(b_scales), -1, b.shape[1])
    weights = (codes.to(a.dtype) - b_zeros[:, None]) * b_scales[:, None]
    return a @ weights.flatten(0, 1)
