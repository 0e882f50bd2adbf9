"""Sums and products, whose error has a formula since any order of their terms is right."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from .lifting import Arguments, Keywords, is_real, mapped, tensors_in
from .rounding import Rounding, roundoff

# The arguments that are factors of the terms.
_PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), (0, 1)),
    **dict.fromkeys(("convolution", "convolution_backward"), (0, 1, 2)),
}
# Their running totals live in memory, so a staged kernel rounds each of them.
_SCATTERED = {"index_add": (0, 3), "scatter_add": (0, 3), "embedding_dense_backward": (0,)}
SUMS = {"sum": (0,), "mean": (0,), "cumsum": (0,), **_PRODUCTS, **_SCATTERED}

# Shorter sums stay within the noise even when every rounding points one way.
_LONG = 48


def _chance_of_equal(factor: torch.Tensor) -> float:
    """For two elements that are not zero, among neighbours or among distant ones."""
    flat = factor.reshape(-1)
    chance = 0.0
    for sample in (flat[-64:], flat[:: len(flat) // 64 + 1]):
        pairs = (sample[:, None] == sample).logical_and_(sample != 0).sum() - sample.count_nonzero()
        chance = max(chance, pairs.item() / max(1, len(sample) * (len(sample) - 1)))
    return chance


def _drift(
    total: torch.Tensor, squares: torch.Tensor, count: torch.Tensor, repeats: float, unit: float
) -> torch.Tensor:
    """In roundoffs: errors that add up in a line, where terms repeat or vanish beside the sum."""
    mean_square = total.square() / count
    same_signed = (mean_square / squares).sqrt_()
    reach = (count * unit * same_signed).clamp_(max=1)
    in_last_places = (squares - mean_square).clamp_(min=0) / (count * (2 * unit * total).square())
    alike = in_last_places.mul_(-2).exp_().clamp_(min=min(1, 3 * math.sqrt(repeats)))
    return (total.abs() * reach * torch.maximum(alike / 2, reach) / unit).nan_to_num_(0, 0, 0)


def _absorbed(args: Arguments, total: torch.Tensor, unit: float) -> torch.Tensor:
    """In roundoffs: the terms of a plain sum that are too small to move it, as in a softmax."""
    terms, axes = args[0], (args[1] if len(args) > 1 else None) or None
    small = terms.abs() < unit * terms.sum(axes, keepdim=True).abs()
    return torch.where(small, terms, 0).sum(axes).abs().reshape(total.shape) / unit


def _cut_to_13_bits(
    total: torch.Tensor, squares: torch.Tensor, count: torch.Tensor, longest_run: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """In f32's roundoffs, the deviation and the drift of Precision::dot for an fp8 tensor core."""
    cut, size = 2.0**-13 / roundoff(torch.float32), total.abs()
    run = count.clamp(max=longest_run)
    same_signed = torch.maximum((size / (count * squares).sqrt()).nan_to_num(0), run.rsqrt())
    scale = cut * (run * (squares + run / count * size.square())).sqrt()
    # A budget's scale is seven of these deviations.
    return scale / 7, cut / 2 * run * (same_signed * size + (size + squares.sqrt()) / 32)


def summed(rounding: Rounding, func: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
    places = [i for i in SUMS[name] if i < len(args) and is_real(args[i])]
    is_whole = all(torch.equal(args[i], args[i].round()) for i in places)
    if is_whole and not (places and rounding.reads_floats):
        return func(*args, **kwargs)

    def with_factors(change: Callable[[torch.Tensor], torch.Tensor]) -> Arguments:
        return tuple(change(each) if i in places else each for i, each in enumerate(args))

    def run_on(change: Callable[[torch.Tensor], torch.Tensor]) -> list[torch.Tensor]:
        own = mapped(lambda each: each.clone() if is_real(each) else each, kwargs)
        return tensors_in(func(*with_factors(change), **own))

    on_tensor_cores = name in _PRODUCTS and (rounding.storage or rounding.cuts_to_tf32)
    if name in _PRODUCTS and rounding.storage is not None:
        storage = rounding.storage
        args = with_factors(lambda factor: factor + rounding.operand_error(factor, storage))
    elif on_tensor_cores:  # tf32 has two more bits than bf16, and is cut
        args = with_factors(lambda factor: factor + rounding.error(factor, torch.bfloat16) / 2)
    all_squares, counts = run_on(torch.square), run_on(lambda factor: (factor != 0).double())
    result = func(*args, **kwargs)

    dtype = rounding.stage if name in _SCATTERED else rounding.arithmetic
    unit = roundoff(dtype)
    for total, squares, count in zip(tensors_in(result), all_squares, counts, strict=True):
        if total.numel() == 0:
            continue
        if name == "mean":
            length = args[0].numel() / total.numel()
            squares, count = squares / length, count * length
        count = count.abs().clamp_(min=1)
        # Roundings add up as a random walk over the partial sums.
        deviation = ((count + 1) / 8 * (squares.abs() + total.square())).sqrt_()
        if "convolution" in name:  # by FFT or Winograd's method, it errs alike everywhere
            deviation += total.nan_to_num(0, 0, 0).square().mean().sqrt()
        drift = torch.zeros_like(total)
        if count.max() >= _LONG or dtype != torch.float32:
            repeats = math.prod(_chance_of_equal(args[i]) for i in places[:2])
            drift += _drift(total, squares, count, repeats, unit)
            if name in ("sum", "mean"):
                drift += _absorbed(args, total, unit) / (length if name == "mean" else 1)
        if on_tensor_cores:  # they cut the sum, about once in eight terms, and tf32's operands
            drift += total.abs() * (count / 8 + rounding.cuts_to_tf32 * 2.0**-9 / unit)
        if name in _PRODUCTS and rounding.cut_run:
            cut = _cut_to_13_bits(total, squares.abs(), count, rounding.cut_run)
            deviation, drift = deviation.hypot(cut[0]), drift + cut[1]
        # The budget is several deviations wide, and a drift is a bound.
        lean = rounding.draws.choice((-1, 1)) * rounding.weight(dtype) * unit / 6
        error = rounding.noise(deviation, dtype) + (drift * total.sign() * lean).nan_to_num_(
            0, 0, 0
        )
        if rounding.is_staged and "convolution" in name:  # it may add its taps up in memory
            error += rounding.noise(squares.abs().sqrt() / 2, rounding.stage)
        if is_whole and name != "mean" and not rounding.cut_run:
            error.masked_fill_(count * squares < unit**-2, 0)
        total.add_(error)
        if rounding.is_staged:
            total.add_(rounding.inexact_error(total, rounding.stage))
    return result
