"""What an exact run shows of a reference, for choosing probes."""

from __future__ import annotations

import math
import traceback

import torch

from ..abi import Tensor
from .lifting import Arguments, Keywords, names

COMPARISONS = names(
    """gt ge lt le eq ne clamp clamp_min clamp_max threshold hardtanh hardshrink softshrink
    softplus"""
)
_WITH_A_KNEE = frozenset(("huber_loss", "smooth_l1_loss"))
_PRODUCTS = names("mm bmm mv dot addmm addmv baddbmm convolution")
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_MOST = 16


class Hints:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._names = {tensor.address: name for name, tensor in tensors.items()}
        self.thresholds: list[float] = []
        self.sentinels: dict[str, list[float]] = {}  # by the integer input that is tested for them
        self.operations = 0
        # It has made an integer of what is no number, or multiplied a matrix that holds infinity.
        self.is_undefined = False

    def watch(self, name: str, args: Arguments, kwargs: Keywords) -> None:
        self.operations += 1
        if name == "_to_copy" and kwargs.get("dtype") in _INTEGERS:
            self.is_undefined = self.is_undefined or not args[0].isfinite().all()
        if name in _PRODUCTS:
            factors = args[1:3] if name.startswith(("add", "badd")) else args[:2]
            self.is_undefined = self.is_undefined or any(each.isinf().any() for each in factors)
        if name in ("nll_loss_forward", "nll_loss2d_forward"):
            # PyTorch's default says nothing of whether the op has ignored labels.
            if args[4] != -100 or _is_named_by_a_caller("ignore_index"):
                self._add_sentinels(args[1], args[4:])
        elif name in _WITH_A_KNEE:
            _add(self.thresholds, args[3:])
        elif name in COMPARISONS and args[0].is_floating_point():
            _add(self.thresholds, args[1:])
        elif name in ("eq", "ne"):
            self._add_sentinels(args[0], args[1:])

    def _add_sentinels(self, tested: torch.Tensor, values: Arguments) -> None:
        if source := self._names.get(tested.untyped_storage().data_ptr()):
            _add(self.sentinels.setdefault(source, []), values)


def _add(found: list[float], values: Arguments) -> None:
    for value in values:
        is_number = type(value) in (int, float) and math.isfinite(value)
        if is_number and value not in found and len(found) < _MOST:
            found.append(value)


def _is_named_by_a_caller(keyword: str) -> bool:
    return any(
        isinstance(constant, tuple) and keyword in constant
        for frame, _ in traceback.walk_stack(None)
        if not frame.f_globals.get("__name__", "").startswith(("torch.", "kernelgate."))
        for constant in frame.f_code.co_consts
    )
