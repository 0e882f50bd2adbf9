"""The roundings that a right kernel might make, as errors to add to fp64 values."""

from __future__ import annotations

import math
import random

import torch

# Right kernels differ far more in how they use f32 than in how they store a narrow value, so its
# errors count for more.
_F32_WEIGHT = 2.7
# Moves the subnormal numbers up to where hardware flushes to zero.
_FLUSHING = 2.0**-24
_NARROW = {"bf16": torch.bfloat16, "f16": torch.float16}


def roundoff(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps) / 2


def holds(dtype: torch.dtype, values: torch.Tensor) -> torch.Tensor:
    return values.to(dtype) == values


class Rounding:
    """One run's roundings, each times `gain`. The same seed gives the same ones at any gain.

    A careful kernel computes in `arithmetic`, and a staged one also rounds each step to `storage`,
    which is None where the case has no floating input.
    """

    def __init__(
        self,
        seed: int,
        gain: float,
        storage: torch.dtype | None,
        accumulate: str,
        staged: bool,
        promote_every: int,
        has_bias: bool,
    ) -> None:
        self.seed = seed
        self.gain = gain
        self._has_bias = has_bias
        self.reads_floats = storage is not None
        self.storage = storage if storage in _NARROW.values() else None
        self.arithmetic = _NARROW.get(accumulate, torch.float32)
        self.cuts_to_tf32 = accumulate == "tf32"
        # How many terms an fp8 tensor core adds up by itself; 0 where there is none.
        self.cut_run = (promote_every or math.inf) if accumulate == "fp8_tensor_core" else 0
        self.is_staged = staged and self.storage is not None
        self.stage = self.storage if staged and self.storage else self.arithmetic
        self.draws = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)

    def weight(self, dtype: torch.dtype) -> float:
        return self.gain * (_F32_WEIGHT if dtype == torch.float32 else 1)

    def error(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """From rounding on a randomly stretched grid.

        It is a function of the value, so ties stay ties and x - max(x) stays 0.
        """
        stretch = 2 ** self.draws.random() * (1 if dtype == torch.float16 else _FLUSHING)
        weight = self.weight(dtype)
        rounded = (values * stretch).to(dtype).double()
        return rounded.mul_(weight / stretch).sub_(values, alpha=weight).nan_to_num_(0, 0, 0)

    def inexact_error(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """The same, but what the dtype holds stays exact."""
        return self.error(values, dtype).masked_fill_(holds(dtype, values), 0)

    def operand_error(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """A zero point may become a rounded bias, whose error even a value of zero has."""
        if not self._has_bias or holds(dtype, values).all():
            return self.inexact_error(values, dtype)
        return self.error(values + values.nan_to_num(0, 0, 0).abs().max(), dtype)

    def noise(self, deviation: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """Independent for each element; `deviation` is in units of the dtype's roundoff."""
        draws = torch.randn(deviation.shape, generator=self.generator, dtype=torch.float32)
        return (deviation * draws).mul_(self.weight(dtype) * roundoff(dtype)).nan_to_num_(0, 0, 0)

    def scalar(self, value: float, dtype: torch.dtype) -> float:
        """A constant is rounded the same way wherever it is used."""
        if torch.tensor(value, dtype=torch.float64).to(dtype).item() == value:
            return value
        share = random.Random(f"{self.seed} {value}").uniform(-1, 1)
        return value * (1 + share * self.weight(dtype) * roundoff(dtype))
