"""Calls KernelBench's models and solutions for an imported case. Its files name `Problems`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..frameworks.torch_dispatch import DispatchMode
from ..worker.arguments import Function
from ..worker.call import Call
from ..worker.classes import placed, placement_for, seeded
from ..worker.weights import outlines_of, paired, state_of
from .kernelbench_problem import Problem

_NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)
_SAME_DRAWS = {"rand": "uniform", "randn": "normal"}


class Draws(DispatchMode):
    """Lists the random numbers that are drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.drawn: list[tuple[str, int]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.removesuffix("_").removesuffix("_like")
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            size = result.numel() if isinstance(result, torch.Tensor) else 0
            self.drawn.append((_SAME_DRAWS.get(name, name), size))
        return result


def _built(kind: Any, scope: Mapping[str, Any]) -> tuple[Any, list[tuple[str, int]]]:
    arguments = seeded(scope["get_init_inputs"])
    with Draws() as draws:
        return seeded(lambda: kind(*arguments)), draws.drawn


def _drawn_weights(module: Any) -> dict[str, Any]:
    return {
        name: weight
        for name, weight in state_of(module).items()
        if weight.numel() == 1 or (weight != weight.flatten()[:1]).any()
    }


def _copy_weights(model: Any, solution: Any) -> None:
    theirs, own = _drawn_weights(model), state_of(solution)
    drawn = _drawn_weights(solution)
    own = {name: weight for name, weight in own.items() if name in drawn or name in theirs}
    for name, other in paired(outlines_of(own), outlines_of(theirs)).items():
        own[name].data.copy_(theirs[other])


def _vary_affine(model: Any, solution: Any) -> None:
    """A norm starts with ones and zeros, on which a solution that leaves them out would pass."""
    affine = {
        f"{place}.{name}".lstrip("."): weight.detach().clone()
        for place, part in model.named_modules()
        if isinstance(part, _NORMS)
        for name, weight in part.named_parameters(recurse=False)
    }
    free = state_of(solution)
    generator = torch.Generator().manual_seed(0)
    for name, start in affine.items():
        varied = start + 0.25 * torch.randn(start.shape, generator=generator).to(start)
        alike = [
            own
            for own, weight in free.items()
            if "running_" not in own and weight.flatten().to(start).equal(start.flatten())
        ]
        if alike:
            weight = free.pop(name if name in alike else alike[0])
            weight.data.copy_(varied.view(weight.shape))


def _follow_constants(kind: Any, problem: Problem, scope: Mapping[str, Any]) -> None:
    """A solution's file often repeats the problem's constants."""
    own = vars(sys.modules[kind.__module__])
    numbers = (bool, int, float, tuple, list)
    usual = {name: value for name, value in problem.usual.items() if type(value) in numbers}
    written = own.setdefault(
        "_constants_as_written", {n: own[n] for n in usual.keys() & own.keys()}
    )
    own.update({n: scope[n] for n in written if repr(written[n]) == repr(usual.get(n))})


def own_model() -> None:
    """Stands for each problem's own Model."""


class _Model(Function):
    def __init__(self, kind: Any, problem_of: Callable[[str], Problem]) -> None:
        super().__init__("forward", lambda: None)
        self._kind = kind
        self._problem_of = problem_of
        self._params: dict[str, Any] = {}
        self._by_placement: dict[object, Any] = {}  # a reference runs in two dtypes by turns

    def set_up(self, values: Mapping[str, Any], call: Call) -> None:
        if call.params != self._params:
            self._params, self._by_placement = dict(call.params), {}
        placement = placement_for(values, call)
        if placement not in self._by_placement:
            self._by_placement[placement] = placed(self._make(), placement)
        self.target = self._by_placement[placement]

    def _make(self) -> Any:
        problem = self._problem_of(self._params["problem"])
        scope = problem.module_with(self._params)
        model, drawn = solution, _ = _built(scope["Model"], scope)
        if self._kind is not own_model:
            _follow_constants(self._kind, problem, scope)
            solution, own_drawn = _built(self._kind, scope)
            # With the same draws it has the same weights, however it has packed them since.
            if own_drawn[: len(drawn)] != drawn:
                _copy_weights(model, solution)
        if self._params["vary_affine"]:
            _vary_affine(model, solution)
        return solution.train(self._params["training"])

    def bind(
        self, values: Mapping[str, object], on_request: Mapping[str, object], inputs: list[str]
    ) -> Callable[[], object]:
        names = self._params["arguments"].split()
        return functools.partial(self.target, *(values[name] for name in names))


class Problems:
    def __init__(self, file: str) -> None:
        self._problem_of = functools.cache(lambda name: Problem(Path(file).parent / name))
        self.own_model = own_model

    def adapt(self, kind: Any) -> Function:
        return _Model(kind, self._problem_of)

    def generate(self, problem: str, arguments: str, generated: str, seed: int, **rest: Any) -> Any:
        source = self._problem_of(problem)
        scope = source.module_with({k: rest[k] for k in source.params.keys() & rest.keys()})
        torch.manual_seed(seed)
        inputs, names = scope["get_inputs"](), arguments.split()
        return {name: inputs[names.index(name)] for name in generated.split()}
