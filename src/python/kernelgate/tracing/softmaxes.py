"""Errors that kernels make in a softmax by other formulas than the one PyTorch spells out."""

from __future__ import annotations

import torch

from .lifting import Arguments
from .rounding import Rounding


def _of_normaliser(rounding: Rounding, scores: torch.Tensor, axis: int) -> torch.Tensor:
    """From exp(x - logsumexp(x)), which rounds at the size of the largest score."""
    whole = scores.logsumexp(axis, keepdim=True)
    most = (whole - scores.amax(axis, keepdim=True)) * abs(rounding.weight(rounding.arithmetic))
    return rounding.error(whole, rounding.arithmetic).clamp_(-most, most).nan_to_num_(0, 0, 0)


def add_error(rounding: Rounding, name: str, args: Arguments, result: torch.Tensor) -> None:
    """To the result of an opened operation, if it is one of these."""
    if name in ("_softmax", "_safe_softmax") and result.numel() > 1:
        result.mul_(_of_normaliser(rounding, args[0], args[1]).add_(1))
    elif name == "_log_softmax" and result.numel() > 1:
        result.add_(_of_normaliser(rounding, args[0], args[1]))
    elif name == "_softmax_backward_data" and result.numel() > 1:
        # Flash attention takes each row's sum from its stored output, so that it no longer cancels.
        gradient, weights, axis = args[:3]
        squares = weights.square().sum(axis, keepdim=True) * gradient.square().mean(axis, True)
        error = rounding.noise(4 * squares.sqrt(), rounding.arithmetic)
        if rounding.storage is not None:
            error += rounding.noise(squares.sqrt() / 2, rounding.storage)
        result.add_(weights * error)
