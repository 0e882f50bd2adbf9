"""Tells the driver what a reference returns, for a case that declares no outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..frameworks import framework_of
from .call import Call
from .errors import Refusal
from .results import settle

_NUMBER_DTYPES = {bool: "bool", int: "i64", float: "f64"}


def described(name: str, value: Any) -> dict[str, object]:
    if type(value) in _NUMBER_DTYPES:
        return {"shape": [], "dtype": _NUMBER_DTYPES[type(value)]}
    if (framework := framework_of(value)) is None:
        raise Refusal(f"{name}: expected a tensor but got {type(value).__name__}")
    shape, dtype = framework.elements_of(value)
    if dtype is None:
        raise Refusal(f"{name} has the dtype {value.dtype}, which no case can have")
    return {"shape": list(shape), "dtype": dtype.name}


def showing(call: Call, run: Callable[[], object]) -> Callable[[], object]:
    def show() -> None:
        result = settle(run())
        if isinstance(result, list):
            result = {f"out{index}": each for index, each in enumerate(result)}
        outputs = result if isinstance(result, dict) and result else {"out": result}
        scales = {f"{name}_scale" for name in outputs}
        call.note(
            "kernelgate.outputs",
            {name: described(name, each) for name, each in outputs.items() if name not in scales},
        )

    return show
