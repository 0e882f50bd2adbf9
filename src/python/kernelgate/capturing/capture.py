"""Wraps or patches a function, and records its first calls."""

from __future__ import annotations

import atexit
import functools
import json
import os
import pkgutil
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from .attention import translate_sdpa
from .folder import CaptureFolder, StagedCall
from .op_call import NotReplayable, OpCall, translate_custom
from .recording import Function, Recording
from .tally import Tally

SDPA = "torch.nn.functional:scaled_dot_product_attention"


def _spelling(function: Function, folder: Path) -> str:
    """How a case file in `folder` names the function."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    file = getattr(sys.modules.get(function.__module__), "__file__", None)
    if file and "-packages/" not in file:
        return f"{os.path.relpath(file, folder)}:{name}"
    return f"{function.__module__}:{name}"


def _warn(message: str) -> None:
    try:
        warnings.warn(message, stacklevel=3)
    except UserWarning:  # the program has made warnings errors
        print(f"kernelgate: {message}", file=sys.stderr)


class Capture:
    """Saves calls of `function` in `folder`, as cases that `kernelgate gate` can replay.

    In a `with` block it replaces the function in every module that holds it. You may also call it
    in the function's place.

    - `function` is a function or `"module:name"`. By default it is PyTorch's SDPA, whose calls
      become `attention` cases. Any other must be importable, and gives `custom` cases in which it
      is both sides. Arrays become tensors and scalars become params.
    - `limit` is how many calls this process saves, 16 by default.
    - `when` is given a call's arguments, and says whether to save it.
    - `candidate` is a spelling for the case file, or a function to run beside the captured one.
      Both sides' outputs are then saved, and the program goes on with the original's.
    - `save_outputs` keeps the captured function's outputs, as the candidate's if there is no other.
    - `settings` are further defaults for the case file, such as a `reference`.
    - `translate` is given a call's arguments, and returns an `OpCall(op, params, inputs)`.
      `translate_sdpa` serves any function with SDPA's signature.

    The folder gets a `call_NNNN.safetensors` for each call, `cases.json`, and `saved.json` for
    judging saved outputs. `manifest.json` has the SHA-256 of every file and tensor, the strides,
    and the calls that were skipped. Its `manifest_sha256` is what
    `sha256sum call_*.safetensors | sha256sum` gives.

    A capture only adds to its folder, so threads, processes and reruns can share one if its file
    system has `flock`. Your edits to `cases.json` are kept. If that file is not a capture's, the
    cases go to another, which `case_file` names. A program that is killed leaves a capture that
    can be gated, though past 256 calls it may lack the last sixteenth.

    A call that cannot be expressed or written still runs, and is counted in a warning. Examples are
    attention with dropout, and arguments that are neither arrays nor scalars.
    """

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
        self._when = when
        self._candidate = candidate
        self._save_outputs = save_outputs
        name = getattr(self._function, "__name__", type(self._function).__name__)
        self._name = f"{self._function.__module__}:{name}"
        as_json = json.loads(json.dumps(dict(settings or {})))
        self._folder = CaptureFolder(Path(folder).resolve(), self._name, as_json)
        self._tally = Tally(self._folder, limit)
        self._thread = threading.local()
        self._last_warning = ""
        self._maker = os.getpid()
        self._patched: list[tuple[object, str]] = []
        atexit.register(self.write)

    @property
    def count(self) -> int:
        """How many calls this process has saved."""
        return self._tally.saved

    @property
    def case_file(self) -> Path:
        return self._folder.case_files["cases"]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A candidate may itself call the function while it is being recorded.
        if self._tally.is_full or getattr(self._thread, "is_recording", False):
            return self._function(*args, **kwargs)
        self._thread.is_recording = True
        try:
            if self._is_wanted(args, kwargs) and self._tally.reserve():
                return self._record(args, kwargs)
            return self._function(*args, **kwargs)
        finally:
            self._thread.is_recording = False

    def _is_wanted(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        try:
            return self._when is None or bool(self._when(*args, **kwargs))
        except Exception as error:
            self._tally.skip(error)
            return False

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Only what the captured function raises reaches the program."""
        staged = None
        try:
            recording = self._begin(args, kwargs)
            try:
                result = self._function(*args, **kwargs)
            except Exception:
                if recording:
                    self._tally.skip(NotReplayable("the function raised an exception"))
                raise
            staged = self._stage(recording, result) if recording else None
        finally:
            self._tally.release(staged)
        if self._tally.is_full:
            self.write()
        return result

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Recording | None:
        try:
            recording = Recording(self._translate, args, kwargs)
            if callable(self._candidate):
                recording.run_candidate(self._candidate)
        except Exception as error:
            self._tally.skip(error)
            return None
        return recording

    def _stage(self, recording: Recording, result: Any) -> StagedCall | None:
        try:
            recording.finish(result, self._save_outputs)
            staged = self._folder.stage(recording, self._kernels(recording))
        except Exception as error:
            self._tally.skip(error)
            return None
        if recording.candidate_error:
            self._tally.note_candidate_error(recording.candidate_error)
        return staged

    def _kernels(self, recording: Recording) -> dict[str, Any]:
        def as_kernel(function: Function) -> dict[str, str]:
            spelling = _spelling(function, self._folder.path)
            return {"kernel": spelling, "framework": recording.framework}

        kernels: dict[str, Any] = {}
        if self._is_sdpa:
            kernels["original"] = "kernelgate.torch_kernels:attention"
            kernels["candidate"] = "builtin:attention_flash"
        elif self._is_translated:  # the function does not take the op's names
            kernels["candidate"] = f"builtin:{recording.call.op}_simple"
        else:
            kernels["original"] = as_kernel(self._function)
            rewritten = self._candidate if callable(self._candidate) else self._function
            kernels["candidate"] = as_kernel(rewritten)
        if isinstance(self._candidate, str):
            kernels["candidate"] = self._candidate
        return kernels

    def write(self) -> None:
        """Brings the folder up to date, and warns of whatever did not go as asked."""
        self._tally.commit()
        notes = [f"{n} skipped, as {why}" for why, n in self._tally.skipped.copy().items()]
        errors = self._tally.candidate_errors.copy()
        notes += [f"the candidate failed in {n}, with {why}" for why, n in errors.items()]
        notes += [
            f"{stem}.json is not a capture's, so the cases are in {path.name}"
            for stem, path in self._folder.case_files.items()
            if path.stem != stem
        ]
        warning = "; ".join([f"captured {self.count} calls of {self._name}", *notes[:10]])
        is_idle = self.count == 0 and os.getpid() == self._maker
        if (notes or is_idle) and warning != self._last_warning:
            self._last_warning = warning
            _warn(warning)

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
        self._tally.close()  # a module imported meanwhile still holds the patch
        atexit.unregister(self.write)
        self.write()


capture = Capture
