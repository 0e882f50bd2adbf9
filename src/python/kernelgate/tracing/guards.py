"""What a dispatch mode cannot see: ways out of PyTorch, and code that asks about its dtype."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..dtypes import array_name_of
from ..worker.errors import Refusal


class Untraceable(Refusal):
    """The function computes in a way that cannot be lifted to fp64."""


@contextlib.contextmanager
def _replaced(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _refusing(name: str) -> Callable[..., Any]:
    usual = getattr(torch.Tensor, name)

    def method(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if tensor.is_floating_point():
            raise Untraceable(f"it computes outside PyTorch, through {name}()")
        return usual(tensor, *args, **kwargs)

    return method


@contextlib.contextmanager
def guarded(epsilon: float) -> Iterator[None]:
    """`epsilon` is what rms_norm would default to in working precision."""
    usual_norm, usual_dtype = torch.rms_norm, torch.get_default_dtype()

    def rms_norm(input: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
        return usual_norm(input, normalized_shape, weight, epsilon if eps is None else eps)

    with contextlib.ExitStack() as stack:
        for name in ("numpy", "data_ptr", "tolist", "__dlpack__"):
            stack.enter_context(_replaced(torch.Tensor, name, _refusing(name)))
        stack.enter_context(_replaced(torch, "rms_norm", rms_norm))
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # the one whose steps can be seen
        if "torch._dynamo" in sys.modules:  # compiled code would not go through the mode
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        torch.set_default_dtype(torch.float64)
        stack.callback(torch.set_default_dtype, usual_dtype)
        yield


class Precisions:
    """Keeps torch.finfo(x.dtype) at what it is in working precision, once x has been lifted.

    A plain run lists the dtype that each place in the code asks about. A lifted run is given that
    list.
    """

    def __init__(self, known: list[str], is_plain: bool) -> None:
        self._known = [] if is_plain else known
        self._by_place: dict[object, torch.dtype] = {}
        self.asked: list[str] = []

    def patched(self) -> contextlib.AbstractContextManager[None]:
        usual = torch.finfo

        def finfo(dtype: torch.dtype | None = None) -> Any:
            dtype = dtype or torch.get_default_dtype()
            caller = sys._getframe(1)
            if caller.f_globals.get("__name__", "").startswith(("torch._", __package__)):
                return usual(dtype)
            place = caller.f_code, caller.f_lasti
            if place not in self._by_place:
                known = self._known[len(self.asked) : len(self.asked) + 1]
                self._by_place[place] = getattr(torch, known[0]) if known else dtype
                self.asked.append(array_name_of(dtype))
            return usual(self._by_place[place] if dtype == torch.float64 else dtype)

        return _replaced(torch, "finfo", finfo)
