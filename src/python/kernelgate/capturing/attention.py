"""Calls of PyTorch's scaled_dot_product_attention as cases of the attention op."""

from __future__ import annotations

from typing import Any

from .op_call import NotReplayable, OpCall


def _with_four_axes(tensor: Any, batch: tuple[int, ...]) -> Any:
    """Leading axes are added or merged, which keeps the strides wherever a view can."""
    while tensor.ndim < 4:
        tensor = tensor.unsqueeze(0)
    return tensor.expand(*batch, *tensor.shape[-3:]).flatten(0, -4)


def translate_sdpa(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> OpCall:
    """For that function, and for any other with its signature."""
    import torch

    if dropout_p:
        raise NotReplayable("dropout is random")
    if query.is_nested or key.shape[-3:] != value.shape[-3:]:
        raise NotReplayable("the attention op needs dense keys and values of one shape")
    device = query.device.type
    if torch.is_autocast_enabled(device) and query.dtype != torch.float64:
        query, key, value = (t.to(torch.get_autocast_dtype(device)) for t in (query, key, value))
        if attn_mask is not None and attn_mask.is_floating_point():
            attn_mask = attn_mask.to(query.dtype)

    batch = tuple(torch.broadcast_shapes((1,), query.shape[:-3], key.shape[:-3]))
    q, k, v = (_with_four_axes(tensor, batch) for tensor in (query, key, value))
    if q.shape[1] % k.shape[1]:
        raise NotReplayable("there are fewer query heads than key heads")
    sizes = ("batch", "heads", "q_len", "head_dim")
    params: dict[str, Any] = {name: q.shape[axis] for axis, name in enumerate(sizes)}
    params.update(kv_heads=k.shape[1], kv_len=k.shape[2])
    params["causal"] = "top_left" if is_causal else "none"
    if scale is not None:
        params["scale"] = float(scale)
    inputs = {"q": q, "k": k, "v": v}
    if attn_mask is not None:
        params["mask"] = "bool" if attn_mask.dtype == torch.bool else "additive"
        inputs["mask"] = _with_four_axes(attn_mask, batch) if len(batch) > 1 else attn_mask
    return OpCall("attention", params, inputs, lambda out: {"out": out.reshape(q.shape)})
