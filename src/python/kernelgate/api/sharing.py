"""What a case does with its reference's weights, which depends on what each side takes of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..worker.weights import is_module, own_tables, shared_weights, state_of
from .case import CaseDraft, is_tensor


def _takes_all_it_uses(draft: CaseDraft, side: Any, pairs: Mapping[str, str]) -> bool:
    """Any other tensor may have been made from the weights when it was built."""
    if side is draft.reference or not is_module(side):
        return side is draft.reference
    others = state_of(side).keys() - pairs.keys() - own_tables(side, draft.convention.outlines)
    attributes = (value for part in side.modules() for value in vars(part).values())
    return not others and not any(map(is_tensor, attributes))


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


def settle_weights(draft: CaseDraft, sides: Sequence[Any], backward: bool) -> None:
    convention = draft.convention
    if not convention.weights:
        return
    held, may_vary = set(convention.weights), True
    for side in sides:
        pairs = shared_weights(side, convention.outlines) if is_module(side) else {}
        held &= set(pairs.values())
        may_vary = may_vary and _takes_all_it_uses(draft, side, pairs)
        if pairs and (buffer := _doubtful_buffer(draft, side, pairs)):
            draft.skip = (
                f"the buffer {buffer} differs from the reference's; if a checkpoint would replace "
                "it, call load_state_dict(reference.state_dict()) first, and to judge it, pass "
                "share_weights=False"
            )
    for key, name in convention.weights.items():
        entry = draft.tensors[name]
        # Where a side has nothing else, a weight that it lacks is its own loss.
        is_judged = may_vary or key in held
        if not (may_vary and convention.outlines[key].is_parameter):
            entry["probes"] = False
        if not is_judged and entry.pop("role", None):
            entry["clobbered"] = True
        if backward:
            entry["differentiable"] = is_judged and draft.arrays[name].requires_grad
