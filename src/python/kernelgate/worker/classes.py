"""A kernel that is a class, such as a PyTorch module's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..dtypes import DTYPES
from .arguments import Function
from .call import Call
from .weights import PlacedWeights, is_module, state_of


def seeded(make: Callable[[], Any]) -> Any:
    """Every side draws the same initial weights."""
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    if "mlx.core" in sys.modules:
        sys.modules["mlx.core"].random.seed(0)
    return make()


def placement_for(values: Mapping[str, Any], call: Call) -> tuple[Any, Any, Any]:
    """A module's device, the dtype that its weights are stored in, and the one that it runs in."""
    torch = sys.modules["torch"]
    inputs = [values[name] for name in call.named("input", "inout")]
    declared = call.storage or call.params["dtype"]
    named = next(each for each in DTYPES if each.name == declared)
    stored = getattr(torch, named.array_name if "float" in named.array_name else "", torch.float32)
    wide = (each.dtype for each in inputs if each.is_floating_point() and each.element_size() > 1)
    dtype = next(wide, stored)
    device = inputs[0].device if inputs else "cpu"
    return device, stored if dtype == torch.float64 else dtype, dtype


def placed(module: Any, placement: tuple[Any, Any, Any]) -> Any:
    device, stored, dtype = placement
    return module.to(stored).to(device, dtype).requires_grad_(False)


class ClassKernel(Function):
    """The constructor takes params by name. Tensors that are named like weights replace those."""

    def __init__(self, name: str, target: Any) -> None:
        method = getattr(target, "forward", None) or target.__call__
        super().__init__(name, partial(method, None))
        self._constructor = Function(name, partial(target.__init__, None))
        self._class = target
        self._made_for: object = None
        self._weights: PlacedWeights | None = None
        self._weight_names: set[str] = set()

    def may_read(self, name: str) -> bool:
        return super().may_read(name) or name in self._constructor.names

    def set_up(self, values: Mapping[str, Any], call: Call) -> None:
        params = {name: call.params[name] for name in self._constructor.names & call.params.keys()}
        placement = placement_for(values, call) if is_module(self._class) else None
        if self._made_for != (wanted := (params, placement, list(call.tensors))):
            self.target = seeded(partial(self._class, **params))
            self._made_for = wanted
            if placement is not None:
                self.target = placed(self.target, placement)
                self._weight_names = state_of(self.target).keys() & call.tensors.keys()
                self._weights = PlacedWeights(self.target, {n: n for n in self._weight_names})
        if self._weights is not None:
            self._weights.follow(values)

    def bind(
        self, values: Mapping[str, object], on_request: Mapping[str, object], inputs: list[str]
    ) -> Callable[[], object]:
        others = [name for name in inputs if name not in self._weight_names]
        run, weights = super().bind(values, on_request, others), self._weights
        if weights is None or not self._weight_names:
            return run

        def run_with_weights() -> object:
            weights.place(values)
            return run()

        return run_with_weights
