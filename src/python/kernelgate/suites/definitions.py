"""Calls the references and solutions of FlashInfer-Bench and SOL-ExecBench for an imported case."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter
from typing import Any

import torch

from ..worker.arguments import Function, signature_of
from ..worker.call import Call
from ..worker.errors import SignatureError
from .solutions import Solution


class _InOrder(Function):
    """They take the inputs by position, and then the outputs unless they return those."""

    def __init__(self, target: Any) -> None:
        self._solution = target if isinstance(target, Solution) else Solution(target)
        super().__init__("run", lambda: None)
        parameters = signature_of(self._solution.entry).parameters.values()
        self._required = sum(
            each.kind < Parameter.VAR_POSITIONAL and each.default is each.empty
            for each in parameters
        )
        self._arguments: list[str] = []

    def read_case(self, call: Call) -> None:
        solution = self._solution
        if solution.definition not in (None, call.params["definition"]):
            raise SignatureError(f"it solves {solution.definition}; choose those cases with --only")
        self._arguments = str(call.params["arguments"]).split()
        takes_outputs = solution.takes_outputs
        if takes_outputs is None:
            takes_outputs = self._required > len(self._arguments)
        outputs = call.named("output") if takes_outputs else []
        self._arguments += outputs
        # An input such as grad_out is then its own, and no sign of a backward pass.
        self.names = {*call.named("input"), *outputs}

    def bind(
        self, values: Mapping[str, object], on_request: Mapping[str, object], inputs: list[str]
    ) -> Callable[[], object]:
        return partial(self._solution.entry, *map(values.get, self._arguments))


def adapt(target: Any) -> Function:
    return _InOrder(target)


def generate(make: Callable[..., Any]) -> Callable[..., Any]:
    def make_inputs(generated: str, seed: int, **rest: Any) -> dict[str, Any]:
        torch.manual_seed(seed)
        numbers = {name: each for name, each in rest.items() if isinstance(each, (int, float))}
        made = make(numbers, torch.device("cpu"))
        return {name: made[name] for name in generated.split()}

    return make_inputs
