"""A KernelBench problem as a case."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ..dtypes import BY_ARRAY_NAME, array_name_of
from ..errors import Error
from .files import Imported, Json, Skip
from .kernelbench_problem import Params, Problem
from .kernelbench_sizes import Fill, forward_with, inputs_with, shrunk, size_expressions

_ADAPTER_FILE = "kernelbench.py"
_ADAPTER = b'''"""Builds each problem's Model, or a solution's ModelNew, at its case's sizes."""

import torch  # noqa: F401

from kernelgate.suites.kernelbench import Problems

problems = Problems(__file__)
Model = ModelNew = problems.own_model
'''


def _is_training(problem: Problem, params: Params) -> bool:
    """The suite leaves a model in training mode, which is of no use where that has dropout."""
    for training in (True, False):
        forward = forward_with(problem, params, training)
        if forward is not None and forward.keeps_state:
            raise Skip("its forward keeps state from one call to the next")
        if forward is None or not forward.is_random:
            return training
    raise Skip("its forward draws random numbers")


def _argument_names(problem: Problem, count: int, taken: set[str]) -> list[str]:
    parameters = [*inspect.signature(problem.usual["Model"].forward).parameters.values()][1:]
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    names += [f"input{index}" for index in range(len(names), count)]
    return [f"{name}_" if name in taken else name for name in names[:count]]


def _entry_of(tensor: Any, fill: Fill | None, sizes: Iterator[int | str]) -> Json:
    entry: Json = {"shape": [next(sizes) for _ in tensor.shape]}
    if (dtype := BY_ARRAY_NAME.get(array_name_of(tensor.dtype))) is None:
        raise Skip(f"an input has the dtype {tensor.dtype}")
    if dtype.name != "f32":
        entry["dtype"] = dtype.name
    if fill is not None:
        kind, (low, high) = fill
        entry["fill"] = {kind: [low, next(sizes) if kind == "integers" else high]}
        if kind == "uniform":  # torch.rand is a habit there, and no statement of a domain
            entry["probes"] = True
    return entry


def _case_of(problem: Problem, file: str, shrinks: bool) -> Json:
    expressions, params = size_expressions(problem)
    if shrinks:
        params = shrunk(problem, params)
    settings = {"problem": file, "training": _is_training(problem, params), "vary_affine": True}
    inputs, watch = inputs_with(problem, params)
    names = _argument_names(problem, len(inputs), {*params, *settings, "arguments", "seed", "out"})
    tensors, sizes = {}, iter(expressions)
    for index, value in enumerate(inputs):
        if isinstance(value, torch.Tensor):
            tensors[names[index]] = _entry_of(value, watch.fill_of(value), sizes)
        elif type(value) in (bool, int, float):
            settings[names[index]] = value
        else:
            raise Skip(f"its input {names[index]} is a {type(value).__name__}")

    shared = {"adapter": f"{_ADAPTER_FILE}:problems.adapt", "framework": "torch", "files": [file]}
    case = {
        "op": "custom",
        "params": {**params, **settings, "arguments": " ".join(names)},
        "tensors": tensors,
        "nan": "ignore",  # no problem of the suite has one
        "reference": {"kernel": f"{_ADAPTER_FILE}:Model", **shared},
        "original": {"kernel": f"{_ADAPTER_FILE}:Model", **shared},
        "candidate": {"kernel": f"{_ADAPTER_FILE}:ModelNew", **shared},
    }
    # Such as a triangular matrix, which a solution may rely on, and so probes leave alone.
    if generated := " ".join(name for name, entry in tensors.items() if "fill" not in entry):
        kernel = f"{_ADAPTER_FILE}:problems.generate"
        case["generate"] = {"kernel": kernel, "params": {"generated": generated}, "files": [file]}
    return case


def add_problem(imported: Imported, file: Path, shrinks: bool) -> None:
    try:
        problem = Problem(file)
        case = _case_of(
            problem, imported.add_file("problems", file.stem, file.read_bytes()), shrinks
        )
    except SyntaxError as error:
        raise Error(f"{file}:{error.lineno}: {error.msg}") from None
    except Skip as reason:
        imported.skip(file.stem, reason)
    except Exception as error:
        imported.skip(file.stem, f"it does not run here: {error!r}")
    else:
        imported.files[_ADAPTER_FILE] = _ADAPTER
        imported.cases.append({"name": imported.unused_name(file.stem), **case})
