"""One call's inputs, and what each side made of them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from ..frameworks import framework_of
from .op_call import NotReplayable, OpCall
from .snapshot import Snapshot

Snapshots = dict[str, Snapshot]
Function = Callable[..., Any]


def reason_for(error: BaseException) -> str:
    named = "" if isinstance(error, NotReplayable) else f"{type(error).__name__}: "
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return textwrap.shorten(named + text, 300)


def _snapshots(arrays: Mapping[str, Any]) -> Snapshots:
    return {name: Snapshot.of(name, array) for name, array in arrays.items()}


def _copied(value: Any) -> Any:
    framework = framework_of(value)
    return framework.copy(value) if framework and not framework.immutable else value


class Recording:
    """Make it before the captured function runs, and `finish` it with the result."""

    def __init__(
        self, translate: Callable[..., OpCall], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._translate = translate
        self._args = args
        self._kwargs = kwargs
        self.call = translate(*args, **kwargs)
        self.sides: dict[str, Snapshots] = {}  # the outputs to keep, by who computed them
        self.candidate_error = ""
        self._inputs = _snapshots(self.call.inputs)
        self._outputs: Snapshots = {}

    def run_candidate(self, candidate: Function) -> None:
        call, args, kwargs = self.call, self._args, self._kwargs
        if call.op == "custom":  # it may work in place; the ops never do
            args = tuple(map(_copied, args))
            kwargs = {name: _copied(value) for name, value in kwargs.items()}
            call = self._translate(*args, **kwargs)
        try:
            self.sides["candidate"] = self._outputs_of(call, candidate(*args, **kwargs))
        except (Exception, SystemExit) as error:
            self.sides["candidate"] = {}
            self.candidate_error = reason_for(error)

    def finish(self, result: Any, keep_outputs: bool) -> None:
        self._outputs = self._outputs_of(self.call, result)
        if self.sides or keep_outputs:
            self.sides["original" if self.sides else "candidate"] = self._outputs

    @property
    def framework(self) -> str:
        return next(iter({**self._inputs, **self._outputs}.values())).framework

    def tensors(self) -> Snapshots:
        tensors = dict(self._inputs)
        for side, kept in self.sides.items():
            tensors.update({f"{side}.{key}": value for key, value in kept.items()})
        return tensors

    def metadata(self) -> dict[str, str]:
        return {"candidate.error": self.candidate_error} if self.candidate_error else {}

    def case(self) -> dict[str, Any]:
        """Without its name and its files."""
        tensors = {key: value.layout() for key, value in self._inputs.items()}
        params = dict(self.call.params)
        if self.call.op == "custom":
            for key, output in self._outputs.items():
                if key in self._inputs:
                    tensors[key]["role"] = "inout"
                else:
                    tensors[key] = {**output.dense_layout(), "role": "output"}
        else:
            params.setdefault("dtype", next(iter(self._inputs.values())).dtype.name)
        return {"op": self.call.op, "params": params, "tensors": tensors}

    def _outputs_of(self, call: OpCall, result: Any) -> Snapshots:
        """What a call returned and, for a custom op, the arguments that it changed."""
        outputs = _snapshots(call.outputs(result))
        if call.op != "custom":
            return outputs
        after = _snapshots(call.inputs)
        changed = {name: now for name, now in after.items() if now.data != self._inputs[name].data}
        returned = {
            name: outputs[name]
            for name, array in call.outputs(result).items()
            if not any(array is call.inputs[argument] for argument in changed)
        }
        if returned.keys() & self._inputs.keys():
            raise NotReplayable("an argument has the name of a returned output; return a dict")
        if not changed and not returned:
            raise NotReplayable("it neither returned a tensor nor changed one")
        return {**changed, **returned}
