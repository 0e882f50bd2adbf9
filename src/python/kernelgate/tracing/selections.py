"""Operations that choose by order, where a tie or a near tie may go either way."""

from __future__ import annotations

from typing import Any

import torch

from .lifting import Arguments, Keywords, is_real, names
from .rounding import Rounding, holds, roundoff

SELECTIONS = names("topk sort kthvalue median argmax argmin max min")


def _keys(rounding: Rounding, values: torch.Tensor) -> torch.Tensor:
    """Values that a kernel could not tell apart get a random order. Equal ones stay equal."""
    if not is_real(values):
        return values
    dtype = rounding.stage
    bits = values.contiguous().view(torch.int64) * (rounding.draws.getrandbits(62) | 1)
    least = torch.finfo(dtype).tiny * (roundoff(dtype) if dtype == torch.float16 else 1)
    size = (values.abs() * roundoff(dtype)).clamp_(min=least)
    error = (bits.double() * size).mul_(rounding.weight(dtype) * 2.0**-63).nan_to_num_(0, 0, 0)
    return values + error.masked_fill_(holds(dtype, values), 0)


def _order(rounding: Rounding, keys: torch.Tensor, axis: int, descending: bool) -> torch.Tensor:
    """Ties go to the lowest index in the first run, to the highest in the second, then anywhere."""
    length = keys.shape[axis]
    shuffle = torch.randperm(length, generator=rounding.generator)
    if rounding.seed == 0:
        shuffle = torch.arange(length) if rounding.gain > 0 else torch.arange(length).flip(0)
    elif rounding.gain < 0:
        shuffle = shuffle.flip(0)
    shuffled = keys.index_select(axis, shuffle)
    return shuffle[shuffled.sort(dim=axis, descending=descending, stable=True).indices]


def selected(rounding: Rounding, func: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
    given = {each.name: each.default_value for each in func._schema.arguments}
    given.update(zip(given, args, strict=False), **kwargs)
    values = args[0]
    if values.dim() == 0 or func._schema.is_mutable or "other" in given:
        return func(*args, **kwargs)
    keys = _keys(rounding, values)
    # The others promise the first of equal values.
    if (
        name not in ("topk", "sort", "kthvalue", "median")
        or given.get("stable")
        or "dim" not in given
    ):
        return func(keys, *args[1:], **kwargs)
    axis = given["dim"]
    order = _order(rounding, keys, axis, given.get("largest") or given.get("descending", False))
    if name == "topk":
        order = order.narrow(axis, 0, given["k"]).contiguous()
    elif name != "sort":
        order = order.narrow(axis, given.get("k", (values.shape[axis] + 1) // 2) - 1, 1)
    chosen = values.gather(axis, order), order
    return chosen if given.get("keepdim", True) else tuple(each.squeeze(axis) for each in chosen)
