"""A kernel bound to one kg_call, so that calling it costs as little as Python allows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..frameworks.allocations import Blocks
from ..frameworks.base import Arrays, Framework
from ..frameworks.cuda import after_stream
from .arguments import Function
from .call import Call
from .errors import OutOfBounds
from .results import Returns, addresses_in, settle, store

# Attention's tensors that only some cases have. An absent one is None, also where a param shares
# its name.
_OPTIONAL_TENSORS = ("mask", "alibi_slopes", "kv_lens")

Wrapper = Callable[[Callable[[], object]], Callable[[], object]]


class Arguments:
    """All that one kg_call offers to a kernel and to its prepare function."""

    def __init__(self, call: Call, framework: Framework) -> None:
        self.call = call
        self.framework = framework
        self.views: Arrays = {}

    def view_of(self, name: str) -> Any:
        if name not in self.views:
            self.views[name] = self.framework.view(self.call.tensors[name])
        return self.views[name]

    def values_for(self, function: Function) -> dict[str, object]:
        call = self.call
        values = dict(call.params)
        if {"q_len", "kv_len", "mask"} <= values.keys():
            absent = [name for name in _OPTIONAL_TENSORS if values.get(name, "none") == "none"]
            values.update(dict.fromkeys(absent))
        for name, tensor in call.tensors.items():
            if tensor.role != "output" or name in function.names or self.offers_outputs(function):
                values[name] = self.view_of(name)
        return values

    def bind(
        self, function: Function, state: object, replaced: Arrays | None = None
    ) -> Callable[[], object]:
        call, values = self.call, self.values_for(function)
        services = {
            "state": state,
            "threads": call.threads,
            "stream": call.stream,
            "note": call.note,
            "workspace": lambda size: self.framework.view(call.workspace(size)),
        }
        return function.bind({**values, **(replaced or {})}, services, call.named("input", "inout"))

    def offers_outputs(self, function: Function) -> bool:
        return function.takes_all_keywords() and not self.framework.immutable


class Binding:
    def __init__(
        self,
        arguments: Arguments,
        function: Function,
        state: object,
        under: Wrapper,
        recorded: list[str],
    ) -> None:
        """A call without gradients still records a graph for `recorded`, as in training."""
        self._arguments = arguments
        self._under = under
        self._function = function
        self._state = state
        self._call = arguments.call
        self._framework = arguments.framework
        self.finished_type = self._framework.finished_type
        self.result: Any = None

        function.read_case(self._call)
        self._output_gradients = self._find_output_gradients()
        wanted = [
            name
            for name in self._call.named("input", "inout")
            if self._output_gradients and f"grad_{name}" in self._call.named("output")
        ]
        self.differentiable = wanted or recorded
        gradients = [f"grad_{name}" for name in wanted]
        self._forward = self._returns(
            [n for n in self._call.named("output", "inout") if n not in gradients]
        )
        self._all = Returns(self._call.named("output", "inout"), []) if gradients else self._forward
        self._set_up()
        self.run = self._make_run()

    def _set_up(self) -> None:
        self._function.set_up(self._arguments.values_for(self._function), self._call)

    def _find_output_gradients(self) -> dict[str, str]:
        """Output -> the input that holds its gradient; empty when the kernel reads those itself."""
        inputs = self._call.named("input")
        found = {}
        for name in self._call.named("output", "inout"):
            if f"grad_out_{name}" in inputs:
                found[name] = f"grad_out_{name}"
            elif "grad_out" in inputs and not found and self._call.tensors[name].dtype.is_floating:
                found[name] = "grad_out"
        return {} if self._function.names.intersection(found.values()) else found

    def _returns(self, written: list[str]) -> Returns:
        outputs = [name for name in written if self._call.tensors[name].role == "output"]
        named = set() if self._framework.immutable else self._function.names.intersection(outputs)
        everything = self._call.named("output", "inout")
        optional = {
            n for n in outputs if n.endswith("_scale") and n.removesuffix("_scale") in everything
        }
        required = [name for name in outputs if name not in named | optional]
        if self._arguments.offers_outputs(self._function):
            required = []
        return Returns(written, required, named, optional)

    def _make_run(self) -> Callable[[], object]:
        run: Callable[[], object] = self._run_with_autograd
        if not self.differentiable:
            run = self._arguments.bind(self._function, self._state)
            run = self._renewing(run) if self._framework.immutable else run
        if self._call.stream and self._framework.own_streams:
            return partial(after_stream, self._call.stream, run)
        return self._under(run)

    def _renewing(self, run: Callable[[], object]) -> Callable[[], object]:
        views = list(self._arguments.views.values())
        is_consumed = self._framework.is_consumed

        def run_on_live_arrays() -> object:
            if not any(map(is_consumed, views)):
                return run()
            self.bytes_changed()
            return self.run()

        return run_on_live_arrays

    def _run_with_autograd(self) -> Arrays:
        view_of = self._arguments.view_of

        def forward(leaves: Arrays) -> Arrays:
            # Fresh views, so that no call inherits the last one's graph.
            direct = {n: self._framework.view(self._call.tensors[n]) for n in self._forward.ignored}
            result = self._arguments.bind(self._function, self._state, {**leaves, **direct})()
            result = list(result) if isinstance(result, tuple) else result
            return {**direct, **self._forward.match(result)}

        outputs, gradients = self._framework.differentiate(
            forward,
            self._function.leaves_for({name: view_of(name) for name in self.differentiable}),
            {output: view_of(name) for output, name in self._output_gradients.items()},
        )
        return {**outputs, **{f"grad_{name}": array for name, array in gradients.items()}}

    def bytes_changed(self) -> None:
        views = self._arguments.views
        for name, view in list(views.items()):
            if name in self._call.constants and not self._framework.is_consumed(view):
                continue  # a kernel may keep what it has made from this one
            if self._framework.immutable:
                del views[name]
            else:
                self._framework.bytes_changed(view, self._call.tensors[name])
        has_stepped = self._call.follow_step()
        self._set_up()
        if has_stepped or self._framework.immutable:
            self.run = self._make_run()

    def guard_next_call(self, poison: int) -> None:
        usual = self.run

        def run() -> object:
            self.run, blocks = usual, Blocks(poison)
            with self._framework.allocating_from(blocks):
                result = settle(usual())
            if damage := blocks.damage():
                raise OutOfBounds(damage)
            return result

        self.run = run

    def shares_result_with(self, other: Binding) -> bool:
        if other is self or other.result is None:
            return False
        return not addresses_in(self.result).isdisjoint(addresses_in(other.result))

    def collect(self, helper: str) -> None:
        result, self.result = self.result, None
        returned = self._all.match(self._function.finished(settle(result), self._arguments.view_of))
        store(returned, self._call.tensors, helper)
        for name, view in self._arguments.views.items():
            if name not in returned:
                self._framework.write_back(view, self._call.tensors[name])
