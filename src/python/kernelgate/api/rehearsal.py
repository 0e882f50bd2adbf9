"""Calls the reference once in the caller's process, and leaves all of the caller's as it was."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..frameworks import framework_of
from ..worker.weights import is_module, twin_of
from .calling import Convention
from .pickling import buffers_reached_by


@dataclass
class Rehearsal:
    result: Any = None
    written: list[str] = field(default_factory=list)
    is_random: bool = False


def _copy_of(array: Any) -> Any:
    framework = framework_of(array)
    return framework.copy(array) if framework and not framework.immutable else copy.deepcopy(array)


def _version_of(array: Any) -> int:
    """PyTorch counts a write even if it changes nothing, except in inference mode."""
    return array._version if hasattr(array, "is_inference") and not array.is_inference() else 0


def _differs(array: Any, other: Any) -> bool:
    framework = framework_of(array)
    assert framework is not None
    return not framework.immutable and framework.bytes_of(array) != framework.bytes_of(other)


@contextlib.contextmanager
def _restoring(tensors: list[Any]) -> Iterator[None]:
    saved = [(tensor, _copy_of(tensor)) for tensor in tensors]
    try:
        yield
    finally:
        for tensor, before in saved:
            if _differs(tensor, before):
                tensor.data.copy_(before)


@contextlib.contextmanager
def _noting_draws(rehearsal: Rehearsal, arrays: Mapping[str, Any]) -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    cards = sorted({a.device.index for a in arrays.values() if getattr(a, "is_cuda", False)})

    def states() -> list[bytes]:
        all_states = (torch.get_rng_state(), *map(torch.cuda.get_rng_state, cards))
        return [bytes(state.tolist()) for state in all_states]

    with torch.random.fork_rng(cards):
        before = states()
        yield
        rehearsal.is_random = states() != before


def rehearse(reference: Any, convention: Convention, arrays: Mapping[str, Any]) -> Rehearsal:
    copies = {name: _copy_of(array) for name, array in arrays.items()}
    with contextlib.suppress(Exception):  # such as a cache, which holds tensors and is written to
        convention = copy.deepcopy(convention)
    arguments, keywords = convention.filled(copies)
    held = []
    if is_module(reference):
        reference = twin_of(reference, {id(arrays[name]): copies[name] for name in arrays})
    else:  # such as the running mean of a module in its closure
        held = buffers_reached_by(reference)
    rehearsal = Rehearsal()
    versions = {name: _version_of(each) for name, each in copies.items()}
    with _restoring(held), _noting_draws(rehearsal, arrays):
        rehearsal.result = reference(*arguments, **keywords)
    rehearsal.written = [
        name
        for name in arrays
        if _version_of(copies[name]) != versions[name] or _differs(copies[name], arrays[name])
    ]
    return rehearsal
