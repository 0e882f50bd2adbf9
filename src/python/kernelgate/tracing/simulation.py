"""Runs in fp64, and gives each operation the error that it has in a right kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table

from . import softmaxes
from .hints import COMPARISONS
from .lifting import Arguments, Keywords, Lifted, is_real, names, tensors_in
from .opaque import opaque
from .rounding import Rounding, holds
from .selections import SELECTIONS, selected
from .sums import SUMS, summed

# They move or choose values. One that is missing here is found out, at the cost of a second call.
_EXACT = SELECTIONS | names(
    """abs amax amin cat ceil clone constant_pad_nd copy embedding empty empty_like empty_strided
    fill flip floor full full_like gather index index_select isinf isnan masked_fill maximum minimum
    neg new_empty new_full new_ones new_zeros ones ones_like relu repeat roll round scalar_tensor
    select_backward set sgn sign slice_backward stack tril triu trunc where zero zeros zeros_like
    _efficientzerotensor _local_scalar_dense _unsafe_view"""
)
_ARITHMETIC = names("add sub rsub mul div reciprocal sqrt")
# Library functions are good to about two last places.
_LIBRARY = names(
    """acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2
    pow rsqrt sigmoid sin sinh tan tanh"""
)
# Their fast forms err by a last place of 1, however small the result.
_ABSOLUTE = names("cos erf log log10 log2 sin tanh")
# They are an exponential of a rounded argument.
_EXPONENTIAL = names("cosh erfc exp expm1 pow sigmoid sinh")
_EXACT_AT_POWERS_OF_TWO = names("exp2 log2 pow rsqrt")
# A backward kernel starts from the forward one's output, which is stored in the tensors' dtype.
_FROM_THE_OUTPUT = names(
    "sigmoid_backward tanh_backward _softmax_backward_data _log_softmax_backward_data"
)
# Fused operations, which PyTorch can spell out so that their inner steps round too.
_OPENED = names(
    """addcdiv addcmul addmm addmv baddbmm binary_cross_entropy binary_cross_entropy_with_logits
    elu_backward gelu gelu_backward glu glu_backward hardsigmoid hardswish huber_loss lerp
    log_sigmoid_forward logaddexp logaddexp2 logit logsumexp mse_loss
    native_batch_norm native_batch_norm_backward native_group_norm native_group_norm_backward
    native_layer_norm native_layer_norm_backward nll_loss_forward nll_loss2d_forward
    sigmoid_backward silu silu_backward smooth_l1_loss softplus softplus_backward tanh_backward
    xlogy _log_softmax _log_softmax_backward_data _softmax _softmax_backward_data
    _safe_softmax"""
)


def _in_steps(name: str, args: Arguments, kwargs: Keywords) -> Callable[[], Any] | None:
    """For an operation that rounds the result of a hidden step to a whole number."""
    if not args or not is_real(args[0]):
        return None
    if name == "round" and (decimals := kwargs.get("decimals")):
        return lambda: (args[0] * 10.0**decimals).round() / 10.0**decimals
    mode = "floor" if name == "floor_divide" else name == "div" and kwargs.get("rounding_mode")
    return (lambda: getattr(args[0] / args[1], mode)()) if mode else None


class Simulation(Lifted):
    def __init__(self, rounding: Rounding, breaks_ties: bool) -> None:
        super().__init__()
        self._rounding = rounding
        self._breaks_ties = breaks_ties
        self._scalars: dict[tuple[float, torch.dtype], float] = {}

    def compute(
        self, func: Any, name: str, args: Arguments, kwargs: Keywords, dtype: torch.dtype | None
    ) -> Any:
        rounding = self._rounding
        if name in _FROM_THE_OUTPUT and rounding.storage is not None:
            args = (args[0], args[1] + rounding.inexact_error(args[1], rounding.storage), *args[2:])
        if name in _OPENED and func in decomposition_table and not func._schema.is_mutable:
            with self:
                result = decomposition_table[func](*args, **kwargs)
            softmaxes.add_error(rounding, name, args, result)
            return result
        if (whole := _in_steps(name, args, kwargs)) is not None and not func._schema.is_mutable:
            with self:
                return whole()
        if name in SELECTIONS and self._breaks_ties:
            return selected(rounding, func, name, args, kwargs)
        if name in _EXACT or rounding.gain == 0:
            return func(*args, **kwargs)
        if name in COMPARISONS:
            return func(*self._with_rounded_scalars(args, rounding.stage), **kwargs)
        if name == "_to_copy":
            return self._converted(func(*args, **kwargs), args[0], dtype)
        if any(tensor.is_complex() for tensor in tensors_in(args)):
            return opaque(rounding, func, name, args, kwargs)
        if name in SUMS:
            return summed(rounding, func, name, args, kwargs)
        is_product = name == "pow" and type(args[1]) in (int, float) and args[1] in (1, 2, 3)
        if (name in _ARITHMETIC and not kwargs.get("rounding_mode")) or is_product:
            return self._arithmetic(func, name, args, kwargs)
        if name in _LIBRARY:
            return self._library(func(*args, **kwargs), name)
        return opaque(rounding, func, name, args, kwargs)

    def _with_rounded_scalars(self, args: Arguments, dtype: torch.dtype) -> Arguments:
        def rounded(value: Any) -> Any:
            if type(value) is not float or not math.isfinite(value):
                return value
            if (value, dtype) not in self._scalars:
                self._scalars[value, dtype] = self._rounding.scalar(value, dtype)
            return self._scalars[value, dtype]

        return tuple(map(rounded, args))

    def _converted(self, result: Any, source: torch.Tensor, asked: torch.dtype | None) -> Any:
        rounding = self._rounding
        if not is_real(result):
            return result
        # A careful kernel skips a rounding to the tensors' dtype, but not one to another.
        is_narrow = asked in (torch.bfloat16, torch.float16)
        if asked is not None and is_narrow and (rounding.is_staged or asked != rounding.storage):
            return result.add_(rounding.inexact_error(result, asked))
        if not is_real(source) and rounding.reads_floats:
            return result.add_(rounding.inexact_error(result, rounding.arithmetic))
        return result

    def _arithmetic(self, func: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
        rounding = self._rounding
        args = self._with_rounded_scalars(args, rounding.arithmetic)
        first = args[0].clone() if func._schema.is_mutable else args[0]
        result = func(*args, **kwargs)
        if not is_real(result):
            return result
        error = rounding.error(result, rounding.stage)
        exact = holds(rounding.stage, result)
        if exact.any():
            if name == "div":  # it may multiply by the reciprocal
                exact &= holds(rounding.stage, 1 / torch.as_tensor(args[1], dtype=torch.float64))
            elif name in ("add", "sub", "rsub"):  # fp64 itself may have lost the smaller term
                size = result.abs()
                exact &= (size != abs(first * 1.0)) | (args[1] == 0)
                exact &= (size != abs(args[1] * 1.0)) | (first == 0)
            error.masked_fill_(exact, 0)
        return result.add_(error, alpha=1.5 if name == "div" else 1)

    def _library(self, result: Any, name: str) -> Any:
        rounding, dtype = self._rounding, self._rounding.arithmetic
        if not is_real(result):
            return result
        error = rounding.error(result, dtype).mul_(4 if dtype == torch.float32 else 1)
        if name in _ABSOLUTE:
            error.add_(rounding.error(result.abs().add_(1), dtype).mul_(result != 0), alpha=2)
        if name in _EXPONENTIAL:
            size = result.abs()
            exponent = size.log1p_() if name in ("expm1", "sinh") else size.log_()
            error.add_(rounding.error(exponent, dtype).mul_(result).nan_to_num_(0, 0, 0))
        if rounding.is_staged:
            error.add_(rounding.error(result, rounding.stage))
        if name in _EXACT_AT_POWERS_OF_TWO:
            error.masked_fill_(holds(rounding.stage, result), 0)
        return result.add_(error)
