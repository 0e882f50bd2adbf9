"""Describes a call as a case, from its tensors and from one call of the reference."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..capturing.op_call import NotReplayable
from ..capturing.snapshot import Snapshot
from ..dtypes import HELD_AS_BYTES, array_name_of
from ..errors import Error
from ..frameworks import framework_of
from ..worker.arguments import signature_of
from ..worker.errors import Refusal
from ..worker.shown import described
from ..worker.weights import is_module, outlines_of, state_of
from .calling import Convention, Place, Slot, replaced, results_in
from .rehearsal import rehearse

INPUTS_FILE = "inputs.safetensors"
Json = dict[str, Any]


def is_tensor(value: Any) -> bool:
    """A NumPy scalar is a number."""
    return framework_of(value) is not None and hasattr(value, "__len__")


def _parameter_names(function: object, count: int) -> list[str]:
    parameters = signature_of(function).parameters.values()
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [each.name for each in parameters if each.kind in kinds]
    return names + [f"input{index}" for index in range(len(names), count)]


class CaseDraft:
    def __init__(
        self, reference: Any, inputs: Sequence[Any], named: Mapping[str, Any], shares_weights: bool
    ) -> None:
        self.reference = reference
        self.arrays: dict[str, Any] = {}
        self.snapshots: dict[str, Snapshot] = {}
        self.tensors: dict[str, Json] = {}
        self.skip = ""
        names = _parameter_names(reference, len(inputs))

        def as_slot(place: Place, leaf: Any) -> Any:
            is_keyword, first, *rest = place
            words = [first if is_keyword else names[int(str(first))], *rest]
            if not is_tensor(leaf):
                return leaf
            name = ".".join(map(str, words))
            if hasattr(leaf, "data_ptr") and array_name_of(leaf.dtype) in HELD_AS_BYTES:
                return Slot(self._add(name, leaf.view(sys.modules["torch"].uint8)), leaf.dtype)
            return Slot(self._add(name, leaf))

        arguments, keywords = replaced((tuple(inputs), dict(named)), as_slot)
        self._inputs = list(self.arrays)
        state = state_of(reference) if is_module(reference) and shares_weights else {}
        weights = {key: self._add(key, tensor) for key, tensor in state.items()}
        self.convention = Convention(arguments, keywords, {}, weights, outlines_of(state))
        if not self.arrays:
            raise Error(
                "expected at least one tensor of PyTorch, NumPy, JAX or MLX among the inputs"
            )
        # Others, such as NumPy's indices beside PyTorch's tensors, would arrive as the wrong kind.
        kinds = {snapshot.framework for snapshot in self.snapshots.values()}
        if len(kinds) > 1:
            raise Error(f"expected tensors of one framework but got {' and '.join(sorted(kinds))}")
        self.framework = kinds.pop()
        if self.framework == "torch":
            torch, device = sys.modules["torch"], self.device().partition(":")[0]
            if torch.is_autocast_enabled(device):
                self.convention.autocast = torch.get_autocast_dtype(device)
        self._call_reference()

    def _free_name(self, wanted: str) -> str:
        name = re.sub(r"^(?=grad_)|[^\w.]", "_", wanted)  # grad_NAME is a backward pass's
        while name in self.tensors or name == "dtype":
            name += "_"
        return name

    def _add(self, wanted: str, array: Any) -> str:
        for name, known in self.arrays.items():
            if known is array:
                return name
        name = self._free_name(wanted)
        try:
            snapshot = self.snapshots[name] = Snapshot.of(name, array)
        except NotReplayable as error:
            raise Error(str(error)) from None
        self.arrays[name] = array
        self.tensors[name] = {**snapshot.layout(), "file": f"{INPUTS_FILE}:{name}"}
        if snapshot.dtype.is_floating:
            self.tensors[name]["probes"] = True
        return name

    def _call_reference(self) -> None:
        try:
            rehearsal = rehearse(self.reference, self.convention, self.arrays)
        except Exception as error:
            raise Error(f"the reference fails on these inputs: {error!r}") from error
        if rehearsal.is_random:
            self.skip = "the reference draws random numbers; for a module's dropout, use eval()"
        for name in rehearsal.written:
            self.tensors[name]["role"] = "inout"
        self._add_outputs(results_in(rehearsal.result))

    def _add_outputs(self, results: Mapping[Place, Any]) -> None:
        for place, value in results.items():
            name = self._free_name(
                "out" + "".join(f"_{k}" if isinstance(k, str) else str(k) for k in place)
            )
            try:
                self.tensors[name] = {**described(name, value), "role": "output"}
            except Refusal as error:
                raise Error(f"the reference's {error}") from None
            self.convention.outputs[name] = place
        if not any("role" in entry for entry in self.tensors.values()):
            raise Error("the reference neither returns a tensor nor writes to one")

    def mark_differentiable(self) -> None:
        """The inputs that require a gradient, or every floating one if none does."""
        if self.framework == "numpy":
            raise Error("backward=True needs autograd, which NumPy lacks")
        marked = [n for n in self._inputs if getattr(self.arrays[n], "requires_grad", False)]
        for name in self._inputs:
            is_chosen = name in marked or (not marked and self.snapshots[name].dtype.is_floating)
            self.tensors[name]["differentiable"] = is_chosen

    def dtype(self) -> str:
        floats = [each for each in self.snapshots.values() if "float" in each.dtype.array_name]
        return (
            max(floats, key=lambda each: len(each.data) / each.dtype.bits).dtype.name
            if floats
            else "f32"
        )

    def device(self) -> str:
        for array in self.arrays.values():
            if getattr(array, "is_cuda", False):
                return str(array.device)
            if (
                self.framework == "jax"
                and (place := min(array.devices(), key=str)).platform == "gpu"
            ):
                return f"cuda:{place.local_hardware_id}"
        return "cpu"
