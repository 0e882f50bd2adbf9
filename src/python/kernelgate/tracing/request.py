"""What the driver asks of one call of a PyTorch reference, and what it is told in return."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from ..dtypes import DTYPES
from ..worker.binding import Arguments
from .guards import Precisions, guarded
from .hints import Hints
from .lifting import Lifted
from .rounding import Rounding
from .simulation import Simulation

_PREFIX = "kernelgate."
_DTYPES = {dtype.name: getattr(torch, dtype.array_name, None) for dtype in DTYPES}


class Request:
    """The params with our prefix; src/oracle/reference_kernel.cpp writes them."""

    def __init__(self, arguments: Arguments) -> None:
        self._call = call = arguments.call
        ours = [name for name in call.params if name.startswith(_PREFIX)]
        asked: dict[str, Any] = {name.removeprefix(_PREFIX): call.params.pop(name) for name in ours}
        call.storage = asked["storage"]
        self._is_plain = asked["run"] == "plain"
        self._precisions = Precisions(asked["precisions"].split(), self._is_plain)
        self._hints = Hints(call.tensors)
        self._mode = Lifted(self._hints.watch)
        if asked["run"] == "rounded":
            rounding = Rounding(
                asked["seed"],
                asked["gain"],
                _DTYPES.get(asked["storage"]),
                asked["accumulate"],
                asked["staged"],
                asked["promote_every"],
                asked["has_bias"],
            )
            self._mode = Simulation(rounding, asked["breaks_ties"])
        arithmetic = torch.float64 if asked["accumulate"] == "f64" else torch.float32
        self._epsilon = torch.finfo(arithmetic).eps

    def wrap(self, function: Callable[[], object]) -> Callable[[], object]:
        def run() -> object:
            with self._precisions.patched(), self._lifted():
                result = function()
            self._tell("precisions", self._precisions.asked)
            self._tell("thresholds", self._hints.thresholds)
            self._tell("operations", [self._hints.operations])
            self._tell("undefined", [1] * self._hints.is_undefined)
            for name, values in self._hints.sentinels.items():
                self._tell(f"sentinels.{name}", values)
            return result

        return run

    def _tell(self, key: str, words: Iterable[object]) -> None:
        self._call.note(_PREFIX + key, " ".join(map(str, words)))

    @contextlib.contextmanager
    def _lifted(self) -> Iterator[None]:
        if self._is_plain:
            yield
            return
        with guarded(self._epsilon), self._mode:
            yield
