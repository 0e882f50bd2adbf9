"""Calls a function as `kernelgate.check` was asked to. Saved cases name these classes."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from ..frameworks import framework_of
from ..worker.arguments import Function
from ..worker.call import Call
from ..worker.errors import WrongResult
from ..worker.weights import Outline, PlacedWeights, is_module, shared_weights, state_of
from .repacking import Part

Place = tuple[object, ...]  # the keys and indices that lead into nested containers


@dataclass(frozen=True)
class Slot:
    """Stands for one of the case's tensors among the arguments."""

    name: str
    dtype: Any = None  # PyTorch's, for a tensor that the case holds as bytes

    def filled(self, values: Mapping[str, Any]) -> Any:
        value = values[self.name]
        return value if self.dtype is None else value.view(self.dtype)


def _parts_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, (tuple, list)):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, (type, Slot)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def leaves_of(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if (parts := _parts_of(value)) is None:
        yield place, value
        return
    for key, part in parts.items():
        yield from leaves_of(part, (*place, key))


def replaced(value: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    """With each leaf changed. A container in which nothing changes is itself."""
    if (parts := _parts_of(value)) is None:
        return change(place, value)
    new = {key: replaced(part, change, (*place, key)) for key, part in parts.items()}
    if all(new[key] is parts[key] for key in new):
        return value
    if isinstance(value, (tuple, list)):
        return getattr(value, "_make", type(value))(new.values())
    return new if isinstance(value, Mapping) else dataclasses.replace(value, **new)


def results_in(result: Any) -> dict[Place, Any]:
    return {
        place: leaf
        for place, leaf in leaves_of(result)
        if framework_of(leaf) is not None or type(leaf) in (bool, int, float)
    }


@dataclass
class Convention:
    """The adapter of a check's kernels."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    outputs: dict[str, Place]
    weights: dict[str, str]  # the tensor for each of the reference's own names
    outlines: dict[str, Outline]
    autocast: Any = None  # the dtype of the caller's torch.autocast
    repacked: tuple[Part, ...] = ()  # of the one side that this adapts

    def filled(self, values: Mapping[str, object]) -> Any:
        """The arguments and the keywords, with these tensors in their slots."""
        return replaced(
            (self.arguments, self.keywords),
            lambda _, leaf: leaf.filled(values) if isinstance(leaf, Slot) else leaf,
        )

    def __call__(self, target: Any) -> Function:
        return _Checked(target, self)


def _leaf_name(part: Part) -> str:
    """No tensor of a case has a space in its name."""
    return f"own {part.own}"


class _Checked(Function):
    def __init__(self, target: Any, convention: Convention) -> None:
        super().__init__("the kernel", lambda: None)
        self._function = target
        self._convention = convention
        self._weights = None
        self._parts: list[Part] = []
        self._own_leaves: dict[str, Any] = {}
        self._only_repacked: set[str] = set()
        self._wanted: set[str] = set()
        if is_module(target) and convention.weights:
            repacked = {part.own for part in convention.repacked}
            pairs = shared_weights(target, convention.outlines, repacked)
            names = {own: convention.weights[theirs] for own, theirs in pairs.items()}
            state = state_of(target)
            frozen = {name for own, name in names.items() if not state[own].requires_grad}
            self._parts = [part for part in convention.repacked if state[part.own].requires_grad]
            for part in self._parts:
                names[part.own] = _leaf_name(part)
                self._own_leaves[_leaf_name(part)] = state[part.own].detach()
            self._only_repacked = set(map(self._source_of, self._parts)) - set(names.values())
            self._weights = PlacedWeights(target, names, frozen)

    def _source_of(self, part: Part) -> str:
        return self._convention.weights[part.source]

    def set_up(self, values: Mapping[str, Any], call: Call) -> None:
        self._wanted.update(call.named("output"))
        if self._weights is not None:
            self._weights.follow({**self._own_leaves, **values})

    def leaves_for(self, inputs: dict[str, Any]) -> dict[str, Any]:
        own = {_leaf_name(part) for part in self._parts if self._source_of(part) in inputs}
        return {
            **{name: each for name, each in inputs.items() if name not in self._only_repacked},
            **{name: each for name, each in self._own_leaves.items() if name in own},
        }

    def finished(self, result: Any, view_of: Callable[[str], Any]) -> Any:
        if not self._parts or not isinstance(result, dict):
            return result
        own = {name: result.pop(f"grad_{name}", None) for name in self._own_leaves}
        for part in self._parts:
            source, gradient = self._source_of(part), own[_leaf_name(part)]
            if gradient is not None and (name := f"grad_{source}") in self._wanted:
                result[name] = result.get(name, 0) + part.in_source_order(gradient, view_of(source))
        return result

    def bind(
        self, values: Mapping[str, object], on_request: Mapping[str, object], inputs: list[str]
    ) -> Callable[[], object]:
        convention, function, weights = self._convention, self._function, self._weights
        arguments, keywords = convention.filled(values)
        values = {**self._own_leaves, **values}
        is_bare = list(convention.outputs.values()) == [()]

        def run() -> object:
            if weights is not None:
                weights.place(values)
            result = function(*arguments, **keywords)
            return result if is_bare else self._named(result)

        if convention.autocast is None:
            return run
        device = cast(Any, values[inputs[0]]).device.type
        return cast(
            Callable[[], object], sys.modules["torch"].autocast(device, convention.autocast)(run)
        )

    def _named(self, result: object) -> dict[str, object]:
        found, outputs = results_in(result), self._convention.outputs
        if outputs and found.keys() != set(outputs.values()):
            expected = _listed(outputs.values())
            raise WrongResult(f"returned {_listed(found)}, where the reference returns {expected}")
        return {name: found[place] for name, place in outputs.items()}


def _listed(places: Any) -> str:
    names = ["result" + "".join(f"[{key!r}]" for key in place) for place in places]
    return ", ".join(names) or "no tensor"
