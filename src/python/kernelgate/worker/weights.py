"""A PyTorch module's parameters and buffers: pairing them with another's, and replacing them."""

from __future__ import annotations

import copy
from collections.abc import Container, Mapping
from typing import Any, NamedTuple


def is_module(value: object) -> bool:
    return hasattr(value, "named_parameters") and hasattr(value, "named_buffers")


def uncompiled(kernel: Any) -> Any:
    """What torch.compile's wrapper holds, if it is one."""
    return getattr(kernel, "_orig_mod", kernel)


def state_of(module: Any) -> dict[str, Any]:
    """By name. A tensor that is tied to an earlier one is left out."""
    module = uncompiled(module)
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


class Outline(NamedTuple):
    """Enough of a weight to know it in another module."""

    kind: tuple[object, ...]
    start: list[float]
    is_parameter: bool


def outlines_of(state: Mapping[str, Any]) -> dict[str, Outline]:
    return {
        name: Outline(
            (str(tensor.dtype), *tensor.shape),
            tensor.detach().flatten()[:16].tolist(),
            type(tensor).__name__ == "Parameter",
        )
        for name, tensor in state.items()
    }


def paired(own: Mapping[str, Outline], theirs: Mapping[str, Outline]) -> dict[str, str]:
    """Each of its own names with the other's: by name, by values, or else by shape and order."""
    pairs = {name: name for name in own if name in theirs and own[name].kind == theirs[name].kind}
    free = [name for name in theirs if name not in pairs]
    for parts in (2, 1):
        for name in [each for each in own if each not in pairs]:
            if fitting := [other for other in free if theirs[other][:parts] == own[name][:parts]]:
                pairs[name] = fitting[0]
                free.remove(fitting[0])
    return pairs


def own_tables(module: Any, theirs: Mapping[str, Outline]) -> set[str]:
    """Buffers that no checkpoint would bring and that are not random, such as a rotary table."""
    saved = uncompiled(module).state_dict()
    return {
        name
        for name, outline in outlines_of(state_of(module)).items()
        if name not in saved and name in theirs and {*outline.start} & {*theirs[name].start}
    }


def shared_weights(
    module: Any, theirs: Mapping[str, Outline], repacked: Container[str]
) -> dict[str, str]:
    """Those of its weights that the reference's are to replace."""
    own = outlines_of({name: t for name, t in state_of(module).items() if name not in repacked})
    pairs = paired(own, theirs)
    lacks_some = any(theirs[name].is_parameter for name in theirs.keys() - pairs.values())
    if lacks_some and any(own[name].start != theirs[other].start for name, other in pairs.items()):
        return {}  # it has folded those into the rest
    kept = own_tables(module, theirs)
    if lacks_some:  # of several zero biases, any may be a piece of one that it has split
        spare = [own[name] for name in own.keys() - pairs.keys()]
        kept |= {name for name, other in pairs.items() if name != other and own[name] in spare}
    return {name: other for name, other in pairs.items() if name not in kept}


def _attributes_of(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: copy.copy(value) if isinstance(value, (dict, list, set)) else value
        for name, value in attributes.items()
    }


def twin_of(module: Any, stand_ins: Mapping[int, Any]) -> Any:
    """A copy that shares all but its containers, with other tensors for those of these ids."""
    module = uncompiled(module)
    twin = object.__new__(type(module))
    vars(twin).update(_attributes_of(vars(module)))
    for kind in ("_parameters", "_buffers"):
        vars(twin)[kind] = {key: stand_ins.get(id(t), t) for key, t in vars(module)[kind].items()}
    for key, part in module._modules.items():
        twin._modules[key] = None if part is None else twin_of(part, stand_ins)
    return twin


class PlacedWeights:
    """Puts a case's tensors in the place of a module's own."""

    def __init__(self, module: Any, names: Mapping[str, str], frozen: Container[str] = ()) -> None:
        """`names` gives the tensor for each of the module's that has one."""
        self._frozen = frozen
        inner = uncompiled(module)
        state = state_of(module)
        by_identity = {id(state[own]): name for own, name in names.items()}
        self._places = [
            (part, kind, key, by_identity[id(tensor)])
            for part in inner.modules()
            for kind in ("_parameters", "_buffers")
            for key, tensor in vars(part)[kind].items()
            if id(tensor) in by_identity
        ]
        self._untouched = [(part, _attributes_of(vars(part))) for part in inner.modules()]
        self._seen: dict[str, Any] = {}

    def follow(self, values: Mapping[str, Any]) -> None:
        """Off the clock. When its parameters change, it forgets all that it has made from them."""
        now = {name: values[name] for _, kind, _, name in self._places if kind == "_parameters"}
        if self._seen.keys() == now.keys() and all(
            seen.dtype == now[name].dtype and seen.equal(now[name])
            for name, seen in self._seen.items()
        ):
            return
        self._seen = {name: tensor.detach().clone() for name, tensor in now.items()}
        for part, attributes in self._untouched:
            vars(part).clear()
            vars(part).update(_attributes_of(attributes))

    def place(self, values: Mapping[str, Any]) -> None:
        for part, kind, key, name in self._places:
            vars(part)[kind][key] = values[name].detach() if name in self._frozen else values[name]
