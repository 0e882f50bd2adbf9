"""What a case does with its reference's weights, which depends on what each side takes of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..worker.weights import is_module, own_tables, shared_weights, state_of
from .case import CaseDraft, is_tensor
from .repacking import Part, is_uniform


def _further_tensors(draft: CaseDraft, side: Any, pairs: Mapping[str, str]) -> dict[str, Any]:
    """Those of a module that are not the reference's. It may have made them from the weights."""
    state = state_of(side)
    others = state.keys() - pairs.keys() - own_tables(side, draft.convention.outlines)
    attributes = {
        f"{place}.{name}": value
        for place, part in side.named_modules()
        for name, value in vars(part).items()
        if is_tensor(value)
    }
    return {name: state[name] for name in sorted(others)} | attributes


def _untrained_norms(draft: CaseDraft) -> set[str]:
    """The parameters of each layer that has only ones and zeros, which hide a layer left out."""
    layers: dict[str, dict[str, bool]] = {}
    for key, name in draft.convention.weights.items():
        if draft.convention.outlines[key].is_parameter:
            layers.setdefault(key.rpartition(".")[0], {})[key] = is_uniform(draft.arrays[name])
    return {key for layer in layers.values() if all(layer.values()) for key in layer}


def _free_weights(draft: CaseDraft, side: Any, pairs: Mapping[str, str]) -> set[str]:
    """The reference's weights that probes may vary, since this side has kept no copy of them."""
    if side is draft.reference:
        return set(draft.convention.weights)
    if not is_module(side):
        return set()
    further = _further_tensors(draft, side, pairs)
    if not further:
        return set(draft.convention.weights)
    if any(map(is_uniform, further.values())):
        return set()
    return _untrained_norms(draft) & set(pairs.values())


def _trained_sources(
    draft: CaseDraft, side: Any, pairs: Mapping[str, str], parts: Sequence[Part]
) -> set[str]:
    """The reference's weights that this side has as parameters, in any order."""
    trained = {name for name, each in state_of(side).items() if each.requires_grad}
    unknown = sorted(trained - pairs.keys() - {part.own for part in parts})
    if unknown and any(each.requires_grad for each in state_of(draft.reference).values()):
        draft.skip = (
            f"the gradient of {', '.join(unknown)} cannot be judged, since its values have no "
            "single place among the reference's; if it copies values that repeat, such as zeros, "
            "give the reference random ones first, and otherwise call requires_grad_(False) on it "
            "to judge the rest"
        )
    return {*pairs.values(), *(part.source for part in parts)}


def _doubtful_buffer(draft: CaseDraft, side: Any, pairs: Mapping[str, str]) -> str:
    """One that is partly the reference's may be a wrong table, or one that a checkpoint brings."""
    state, convention = state_of(side), draft.convention
    for own, theirs in pairs.items():
        name = convention.weights[theirs]
        if convention.outlines[theirs].is_parameter or "role" in draft.tensors[name]:
            continue
        same = state[own].cpu() == draft.arrays[name].cpu()
        # All zeros is a place kept for a checkpoint's values, as in a batch norm's mean.
        if same.any() and not same.all() and state[own].any():
            return own
    return ""


def settle_weights(
    draft: CaseDraft, sides: Sequence[tuple[Any, Sequence[Part]]], backward: bool
) -> str:
    """Gives advice for a candidate that fails on a probe, if its weights could explain that."""
    convention = draft.convention
    if not convention.weights:
        return ""
    held, free, trained = (set(convention.weights) for _ in range(3))
    for side, parts in sides:
        repacked = {part.own for part in parts}
        pairs = shared_weights(side, convention.outlines, repacked) if is_module(side) else {}
        held &= set(pairs.values())
        free &= _free_weights(draft, side, pairs)
        if backward:
            trained &= _trained_sources(draft, side, pairs, parts) if is_module(side) else set()
        if pairs and (buffer := _doubtful_buffer(draft, side, pairs)):
            draft.skip = (
                f"the buffer {buffer} differs from the reference's; if a checkpoint would replace "
                "it, call load_state_dict(reference.state_dict()) first, and to judge it, pass "
                "share_weights=False"
            )
    for key, name in convention.weights.items():
        entry = draft.tensors[name]
        # Where a side has nothing else, a weight that it lacks is its own loss.
        is_judged = key in free or key in held
        if not (key in free and convention.outlines[key].is_parameter):
            entry["probes"] = False
        if not is_judged and entry.pop("role", None):
            entry["clobbered"] = True
        if backward:
            has_gradient = key in free or key in trained
            entry["differentiable"] = has_gradient and draft.arrays[name].requires_grad
    # To fold ones and zeros into other weights looks just like leaving them out.
    norms = sorted(_untrained_norms(draft) & free)
    if not norms or free == held == set(convention.weights):
        return ""
    return (
        f"Probes vary {', '.join(norms)}. If the candidate has folded them into other weights, "
        "give them random values in the reference before you build it."
    )
