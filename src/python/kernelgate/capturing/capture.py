"""Wraps or patches a function, and records its first calls."""

from __future__ import annotations

import atexit
import functools
import os
import pkgutil
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ..frameworks import framework_of
from .attention import translate_sdpa
from .folder import CaptureFolder, Snapshots
from .op_call import NotReplayable, OpCall, translate_custom
from .snapshot import Snapshot

SDPA = "torch.nn.functional:scaled_dot_product_attention"
Function = Callable[..., Any]


def _snapshots(arrays: Mapping[str, Any]) -> Snapshots:
    return {name: Snapshot.of(name, array) for name, array in arrays.items()}


def _copied(value: Any) -> Any:
    framework = framework_of(value)
    return framework.copy(value) if framework and not framework.immutable else value


def _outputs(call: OpCall, result: Any, before: Snapshots) -> Snapshots:
    """What a call returned and, for a custom op, the arguments that it changed."""
    outputs = _snapshots(call.outputs(result))
    if call.op != "custom":
        return outputs
    changed = {n: now for n, now in _snapshots(call.inputs).items() if now.data != before[n].data}
    returned = {
        name: outputs[name]
        for name, array in call.outputs(result).items()
        if not any(array is call.inputs[argument] for argument in changed)
    }
    if returned.keys() & before.keys():
        raise NotReplayable("an argument has the name of a returned output; return a dict")
    if not changed and not returned:
        raise NotReplayable("it neither returned a tensor nor changed one")
    return {**changed, **returned}


def _spelling(function: Function, folder: Path) -> str:
    """How a case file in `folder` names the function."""
    module = sys.modules[function.__module__]
    file = getattr(module, "__file__", None)
    if file and "-packages/" not in file:
        return f"{os.path.relpath(file, folder)}:{function.__qualname__}"
    return f"{module.__name__}:{function.__qualname__}"


class Capture:
    """Call it in place of the function, or enter it to have the function patched everywhere."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        function: Function | str = SDPA,
        *,
        limit: int = 16,
        when: Callable[..., bool] | None = None,
        candidate: Function | str | None = None,
        save_outputs: bool = False,
        translate: Callable[..., OpCall] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._function = pkgutil.resolve_name(function) if isinstance(function, str) else function
        self._is_sdpa = "torch" in sys.modules and self._function is pkgutil.resolve_name(SDPA)
        self._translate = translate or (
            translate_sdpa if self._is_sdpa else functools.partial(translate_custom, self._function)
        )
        self._is_translated = self._is_sdpa or translate is not None
        self._limit = limit
        self._when = when
        self._candidate = candidate
        self._save_outputs = save_outputs or callable(candidate)
        self._settings = dict(settings or {})
        self._folder = CaptureFolder(Path(folder).resolve())
        self._framework = ""
        self._lock = threading.Lock()
        self._patched: list[tuple[object, str]] = []
        atexit.register(self.write)

    @property
    def count(self) -> int:
        return len(self._folder.cases)

    @property
    def case_file(self) -> Path:
        return self._folder.path / "cases.json"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # The lock also lets through the calls that a candidate makes while it is being recorded.
        if self.count >= self._limit or not self._lock.acquire(blocking=False):
            return self._function(*args, **kwargs)
        try:
            if self._when is None or self._when(*args, **kwargs):
                return self._record(args, kwargs)
            return self._function(*args, **kwargs)
        finally:
            self._lock.release()

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            call = self._translate(*args, **kwargs)
            inputs = _snapshots(call.inputs)
            theirs = self._run_candidate(call, inputs, args, kwargs)
        except NotReplayable as reason:
            self._folder.skipped[str(reason)] += 1
            return self._function(*args, **kwargs)
        result = self._function(*args, **kwargs)
        try:
            ours = _outputs(call, result, inputs)
        except NotReplayable as reason:
            self._folder.skipped[str(reason)] += 1
            return result
        sides = {"candidate": ours} if theirs is None else {"original": ours, "candidate": theirs}
        self._folder.add(call, inputs, ours, sides if self._save_outputs else {})
        self._framework = next(iter({**inputs, **ours}.values())).framework
        if self.count == self._limit:
            self.write()
        return result

    def _run_candidate(
        self, call: OpCall, inputs: Snapshots, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Snapshots | None:
        if not callable(self._candidate):
            return None
        if call.op == "custom":  # it may work in place; the ops never do
            args = tuple(map(_copied, args))
            kwargs = {name: _copied(value) for name, value in kwargs.items()}
            call = self._translate(*args, **kwargs)
        return _outputs(call, self._candidate(*args, **kwargs), inputs)

    def _kernels(self) -> dict[str, Any]:
        def as_kernel(function: Function) -> dict[str, str]:
            return {"kernel": _spelling(function, self._folder.path), "framework": self._framework}

        kernels: dict[str, Any] = {}
        if self._is_sdpa:
            kernels["original"] = "kernelgate.torch_kernels:attention"
            kernels["candidate"] = "builtin:attention_flash"
        elif self._is_translated:  # the function does not take the op's names
            kernels["candidate"] = f"builtin:{self._folder.cases[0]['op']}_simple"
        else:
            kernels["original"] = as_kernel(self._function)
            rewritten = self._candidate if callable(self._candidate) else self._function
            kernels["candidate"] = as_kernel(rewritten)
        if isinstance(self._candidate, str):
            kernels["candidate"] = self._candidate
        return kernels

    def write(self) -> None:
        """Writes the case files and the manifest for the calls so far."""
        atexit.unregister(self.write)
        name = f"{self._function.__module__}:{self._function.__name__}"
        if self.count == 0 or self._folder.skipped:
            reasons = "".join(f"; {n} skipped, as {why}" for why, n in self._folder.skipped.items())
            warnings.warn(f"captured {self.count} calls of {name}{reasons}", stacklevel=2)
        if self.count > 0:
            self._folder.write(name, self._kernels(), self._settings)

    def __enter__(self) -> Capture:
        @functools.wraps(self._function)
        def patched(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs)

        # `from x import f` has put it into other modules too.
        modules = [each for each in list(sys.modules.values()) if isinstance(each, ModuleType)]
        for owner in modules:
            for name, value in list(vars(owner).items()):
                if value is self._function:
                    setattr(owner, name, patched)
                    self._patched.append((owner, name))
        return self

    def __exit__(self, *exception: object) -> None:
        while self._patched:
            setattr(*self._patched.pop(), self._function)
        if self.count < self._limit:
            self.write()
        self._limit = 0  # a module imported meanwhile still holds the patch


capture = Capture
