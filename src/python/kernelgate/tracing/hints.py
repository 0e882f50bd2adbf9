"""What an exact run shows of a reference, for choosing probes."""

from __future__ import annotations

import math

import torch

from ..abi import Tensor
from .lifting import Arguments, Keywords, names

COMPARISONS = names(
    """gt ge lt le eq ne clamp clamp_min clamp_max threshold hardtanh hardshrink softshrink
    softplus"""
)
_WITH_A_KNEE = frozenset(("huber_loss", "smooth_l1_loss"))
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_MOST = 16


class Hints:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._names = {tensor.address: name for name, tensor in tensors.items()}
        self.thresholds: list[float] = []
        self.sentinels: dict[str, list[float]] = {}  # by the integer input that is tested for them
        self.operations = 0
        self.is_undefined = False  # it has made an integer of what is no number

    def watch(self, name: str, args: Arguments, kwargs: Keywords) -> None:
        self.operations += 1
        if name == "_to_copy" and kwargs.get("dtype") in _INTEGERS:
            self.is_undefined = self.is_undefined or not args[0].isfinite().all()
        if name not in COMPARISONS and name not in _WITH_A_KNEE:
            return
        found = self.thresholds
        if not args[0].is_floating_point():
            source = self._names.get(args[0].untyped_storage().data_ptr())
            if source is None or name not in ("eq", "ne"):
                return
            found = self.sentinels.setdefault(source, [])
        for value in args[3:] if name in _WITH_A_KNEE else args[1:]:
            is_number = type(value) in (int, float) and math.isfinite(value)
            if is_number and value not in found and len(found) < _MOST:
                found.append(value)
