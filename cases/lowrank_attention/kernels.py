"""Low-rank attention in PyTorch: expanded and folded, each by hand or through SDPA."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Note = Callable[[str, object], None]
Results = dict[str, Tensor]


class MetricCache:
    """M = u u^T, kept for as long as u holds the same values."""

    def __init__(self, u: Tensor) -> None:
        self.rebuild(u)

    def rebuild(self, u: Tensor) -> None:
        self.u = u.detach().clone()
        self.metric = self.u @ self.u.T

    def holds(self, u: Tensor) -> bool:
        # In training M must be part of the graph, or u would get no gradient.
        return not u.requires_grad and torch.equal(u, self.u)

    def of(self, u: Tensor) -> Tensor:
        if u.requires_grad:
            return u @ u.T
        if not self.holds(u):
            self.rebuild(u)
        return self.metric


class StaleMetricCache(MetricCache):
    """The planted fault: it does not notice that u was updated in place."""

    def rebuild(self, u: Tensor) -> None:
        super().rebuild(u)
        self.address = u.data_ptr()

    def holds(self, u: Tensor) -> bool:
        return not u.requires_grad and u.data_ptr() == self.address


@dataclass
class Cache:
    k: Tensor
    keys: Tensor  # k in the width that scores use
    v: Tensor


@dataclass
class Layer:
    case: dict[str, Any]  # the tensors and params
    query_factor: Tensor
    key_factor: Tensor | None

    def project(self, x: Tensor, weight: str) -> Tensor:
        projected: Tensor = (x @ self.case[weight]).unflatten(-1, (self.case["heads"], -1))
        return projected.transpose(1, 2)

    def bias(self, q: Tensor, length: int) -> Tensor | None:
        """For the last queries of `length` tokens."""
        mask, heads = self.case["mask"], self.case["heads"]
        if mask == "none":
            return None
        keys = torch.arange(length, device=q.device)
        queries = keys[length - q.shape[2] :, None]
        slopes = torch.exp2(-8 * torch.arange(1, heads + 1, dtype=torch.float64) / heads)
        slopes = slopes * mask.endswith("alibi")
        bias = -slopes.to(q.device)[None, :, None, None] * (queries - keys).abs()
        block = self.case["block"] if mask.startswith("block") else 1
        hidden: Tensor = keys // block > queries // block
        return bias.to(q.dtype).masked_fill(hidden, -torch.inf)

    def attend(self, q: Tensor, cache: Cache) -> Tensor:
        bias = self.bias(q, cache.v.shape[2])
        scale: float = cache.v.shape[3] ** -0.5
        if self.case.get("backend", "sdpa") == "sdpa":
            return F.scaled_dot_product_attention(q, cache.keys, cache.v, bias, scale=scale)
        scores = q @ cache.keys.mT * scale
        return (scores if bias is None else scores + bias).softmax(-1) @ cache.v

    def step(self, x: Tensor, past: Cache | None = None) -> tuple[Tensor, Cache]:
        k, v = self.project(x, "wk"), self.project(x, "wv")
        cache = Cache(k, k if self.key_factor is None else k @ self.key_factor, v)
        if past is not None:
            cache = Cache(
                torch.cat((past.k, k), 2),
                torch.cat((past.keys, cache.keys), 2),
                torch.cat((past.v, v), 2),
            )
        mixed = self.attend(self.project(x, "wq") @ self.query_factor, cache)
        return mixed.transpose(1, 2).flatten(2) @ self.case["wo"], cache

    def run(self, note: Note) -> Results:
        x = self.case["x"]
        out, _ = self.step(x)
        results = {"out": out}
        if self.case["with_loss"]:
            squares = out.to(torch.promote_types(out.dtype, torch.float32)).square()
            results["loss"] = squares.sum() / max(squares.numel(), 1)
        if self.case["with_cache"]:
            old = x.shape[1] - self.case["append"]
            appended, cache = self.step(x[:, old:], self.step(x[:, :old])[1] if old else None)
            results |= {"appended": appended, "k_cache": cache.k, "v_cache": cache.v}
            gaps = (appended - out[:, old:]).abs()
            note("cached_append_forward", gaps.max().item() if gaps.numel() else 0)
            note("cache_k_width", cache.keys.shape[3])
            note("cache_v_width", cache.v.shape[3])
        return results


def expanded(u: Tensor, note: Note, **case: Any) -> Results:
    return Layer(case, u, u).run(note)


def folded(u: Tensor, note: Note, state: MetricCache, **case: Any) -> Results:
    note("metric_cache_reused", int(state.holds(u)))
    return Layer(case, state.of(u), None).run(note)


def folded_prepare(u: Tensor) -> MetricCache:
    return MetricCache(u)


stale = folded


def stale_prepare(u: Tensor) -> MetricCache:
    return StaleMetricCache(u)
