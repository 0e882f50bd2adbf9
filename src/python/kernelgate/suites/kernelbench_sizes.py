"""What a KernelBench problem's sizes do, found on the meta device, where they cost nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch

from ..tracing.lifting import tensors_in
from .kernelbench import Draws
from .kernelbench_problem import Params, Problem

# Below what has its probes at a smaller shape, and quick in fp64.
_MOST_ELEMENTS = 1 << 15
_MOST_INNER_ELEMENTS = 1 << 17
_LEAST_SIZE_TO_SHRINK = 16  # smaller numbers are mostly windows and strides

Fill = tuple[str, list[int]]


class Watch(Draws):
    """Also notes each result's shape, and which ones are plain random numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[tuple[int, ...]] = []
        self._fills: dict[object, tuple[Any, Fill]] = {}  # a tensor that is kept keeps its key

    def fill_of(self, tensor: Any) -> Fill | None:
        known = self._fills.get(_memory_of(tensor)) if isinstance(tensor, torch.Tensor) else None
        return known and known[1]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        self.shapes += [tuple(each.shape) for each in tensors_in(result)]
        if func._schema.is_mutable:
            self._fills.clear()
        elif fill := self._fill_after(
            func.overloadpacket.__name__.removesuffix("_like"), args, result
        ):
            self._fills[_memory_of(result)] = result, fill
        return result

    def _fill_after(self, name: str, args: Any, result: Any) -> Fill | None:
        if name in ("rand", "randn"):
            return "uniform" if name == "rand" else "normal", [0, 1]
        if name == "randint":
            return "integers", [0, *(each for each in args if type(each) is int)][-2:]
        if name not in ("mul", "_to_copy") or not result.is_floating_point():
            return None
        is_scaled = all(self.fill_of(each) and each.dim() == 0 for each in args[1:])
        return self.fill_of(args[0]) if is_scaled and args[0].is_floating_point() else None


def _memory_of(tensor: Any) -> object:
    return tensor.untyped_storage()._cdata, tuple(tensor.shape), tensor.stride()


def inputs_with(problem: Problem, params: Params) -> tuple[list[Any], Watch]:
    with torch.device("meta"), Watch() as watch:
        return list(problem.module_with(params)["get_inputs"]()), watch


@dataclass
class Forward:
    elements: int  # of the inputs and outputs
    shapes: list[tuple[int, ...]]  # of the inputs, the weights and every step
    is_random: bool
    keeps_state: bool

    def is_small(self) -> bool:
        largest = max(map(math.prod, self.shapes), default=0)
        return self.elements <= _MOST_ELEMENTS and largest <= _MOST_INNER_ELEMENTS


def _kept_by(model: Any) -> list[Any]:
    return [each for part in model.modules() for each in tensors_in(list(vars(part).values()))]


def forward_with(problem: Problem, params: Params, training: bool = True) -> Forward | None:
    """None where it fails, as it does on sizes that do not fit together."""
    try:
        with torch.device("meta"), torch.no_grad():
            scope = problem.module_with(params)
            model = scope["Model"](*scope["get_init_inputs"]()).train(training)
            inputs = list(scope["get_inputs"]())
            kept = [(each, each._version) for each in _kept_by(model)]
            with Watch() as watch:
                outputs = model(*inputs)
    except Exception:
        return None
    state = [(id(each), each._version) for each in _kept_by(model)]
    return Forward(
        elements=sum(each.numel() for each in tensors_in([inputs, outputs])),
        shapes=watch.shapes
        + [tuple(each.shape) for each in tensors_in([inputs, *model.parameters()])],
        is_random=bool(watch.drawn),
        keeps_state=any((id(each), version) not in state for each, version in kept),
    )


def _halved(params: Params, names: list[str]) -> Params:
    """An odd size stays odd, since that is often the point of it."""
    return {**params, **{name: params[name] // 2 | params[name] & 1 for name in names}}


def shrunk(problem: Problem, free: Params) -> Params:
    """Halves all sizes together where it can, which keeps their ratios and what divides what."""
    params, now = free, forward_with(problem, free)
    if now is None:
        return free
    large = [
        n for n, value in free.items() if type(value) is int and value >= _LEAST_SIZE_TO_SHRINK
    ]
    doubled = {name: forward_with(problem, {**free, name: 2 * free[name]}) for name in large}
    sizes = [name for name, other in doubled.items() if other is None or other.shapes != now.shapes]
    for least in (32, 16, 8, 4, 2):
        while not now.is_small():
            names = [
                n for n in sizes if params[n] >= 2 * (min(least, 4) if "batch" in n else least)
            ]
            values = sorted({params[name] for name in names}, reverse=True)
            equal = ([name for name in names if params[name] == value] for value in values)
            for group in filter(None, (names, *equal, *([name] for name in names))):
                smaller = forward_with(problem, _halved(params, group))
                if smaller is not None and _empty_steps(smaller) <= _empty_steps(now):
                    params, now = _halved(params, group), smaller
                    break
            else:
                break
    return _kept_apart(problem, _longest_regrown(problem, params, sizes), sizes)


def _longest_regrown(problem: Problem, params: Params, sizes: list[str]) -> Params:
    """A fault at the edge of a block shows only on an axis that is longer than the block."""
    longest = max((problem.params[name] for name in sizes), default=0)
    names = [name for name in sizes if problem.params[name] == longest]
    while names and 2 * params[names[0]] <= longest:
        grown = {**params, **{name: 2 * params[name] - params[name] % 2 for name in names}}
        if (forward := forward_with(problem, grown)) is None or not forward.is_small():
            break
        params = grown
    return params


def _kept_apart(problem: Problem, params: Params, sizes: list[str]) -> Params:
    """Sizes that differ must go on differing, or a solution could mix them up unseen."""
    usual = problem.params
    for value in sorted({usual[name] for name in sizes}):
        group = [name for name in sizes if usual[name] == value and params[name] < value]
        taken = {params[n] for n in params if type(usual[n]) is int and usual[n] < value}
        if not (clashing := [name for name in group if params[name] in taken]):
            continue
        size = params[clashing[0]]
        for other in (size + 4, size + 2, 2 * size):
            apart = {**params, **dict.fromkeys(clashing, other)}
            if other not in taken and other <= value and forward_with(problem, apart):
                params = apart
                break
    return params


def _empty_steps(forward: Forward) -> int:
    return sum(0 in shape for shape in forward.shapes)


def _sizes_of(problem: Problem, params: Params) -> list[int]:
    """Each input's lengths, and then the end of its range if it is of integers."""
    inputs, watch = inputs_with(problem, params)
    sizes: list[int] = []
    for tensor in tensors_in(inputs):
        kind, numbers = watch.fill_of(tensor) or ("", [])
        sizes += [*tensor.shape, *(numbers[1:] if kind == "integers" else ())]
    return sizes


def size_expressions(problem: Problem) -> tuple[list[int | str], Params]:
    """Those sizes as products of params, and the params, but for any that does something else."""
    params = dict(problem.params)
    sizes = _sizes_of(problem, {})
    factors: list[list[str]] = [[] for _ in sizes]
    for name, value in problem.params.items():
        if type(value) is not int:
            continue
        try:
            doubled, tripled = (_sizes_of(problem, {name: times * value}) for times in (2, 3))
        except Exception:
            doubled = tripled = []
        powers = [
            power
            for index, size in enumerate(
                sizes if len(doubled) == len(tripled) == len(sizes) else ()
            )
            for power in ([0] if size == 0 else range(4))
            if (doubled[index], tripled[index]) == (size * 2**power, size * 3**power)
        ]
        if len(powers) != len(sizes):
            del params[name]
            continue
        for index, power in enumerate(powers):
            factors[index] += [name] * power
    return [_product(size, factors[index], params) for index, size in enumerate(sizes)], params


def _product(size: int, names: list[str], params: Params) -> int | str:
    if not names:
        return size
    rest = Fraction(size, math.prod(params[name] for name in names))
    product = " * ".join(names if rest.numerator == 1 else [str(rest.numerator), *names])
    return product if rest.denominator == 1 else f"{product} // {rest.denominator}"
