"""A definition of FlashInfer-Bench or SOL-ExecBench as cases, one for each workload."""

from __future__ import annotations

import contextlib
import importlib
import math
import os
import re
from pathlib import Path
from typing import Any

from ..dtypes import BY_ARRAY_NAME
from ..errors import Error
from .definition_source import ReferenceSource
from .files import Imported, Json, Skip
from .workloads import Workload, Workloads

_MOST_SHRUNK_ELEMENTS = 1 << 17
_ADAPTERS = "kernelgate.suites.definitions"
_INDICES = re.compile(
    r"(^|_)(indptr|ptrs?|ind(ex|ices)|idx|ids?|pos(itions?)?|(seq)?lens?|lengths?|offsets?"
    r"|tables?|slots?|mapping|labels?|targets?|counts?)($|_)"
)
_POSITIVE = re.compile(r"(^|_)(rstd|std|var|variance)\d*$")


def _evaluated(expression: str, axes: dict[str, int]) -> Any:
    return eval(expression, {"__builtins__": {}}, dict(axes))


class _Definition:
    def __init__(self, content: Json, file: str, source: ReferenceSource) -> None:
        self._content, self._file, self._source = content, file, source
        self._inputs: Json = content["inputs"]
        self._outputs: Json = content["outputs"]
        self._constraints: list[str] = content.get("constraints") or []
        axes = content["axes"].items()
        self._constants = {name: axis["value"] for name, axis in axes if axis["type"] == "const"}
        self._derived = {name: axis["expression"] for name, axis in axes if axis["type"] == "expr"}
        self.variables = [name for name, axis in axes if axis["type"] == "var"]

    def _spelt(self, size: str) -> str:
        """In terms of the variable axes alone: a solution may be built for the others."""

        def spelt(name: re.Match[str]) -> str:
            if name[0] in self._derived:
                return f"({self._spelt(self._derived[name[0]])})"
            return str(self._constants.get(name[0], name[0]))

        return re.sub(r"[A-Za-z_]\w*", spelt, str(size))

    def _shape(self, tensor: Json, axes: dict[str, int]) -> list[int]:
        return [int(_evaluated(self._spelt(size), axes)) for size in tensor["shape"] or ()]

    def _meets_constraints(self, axes: dict[str, int]) -> bool:
        for constraint in self._constraints:
            with contextlib.suppress(NameError, SyntaxError):  # it is on tensors, or in words
                if not _evaluated(self._spelt(constraint), axes):
                    return False
        return True

    def shrunk(self, axes: dict[str, int]) -> dict[str, int]:
        tensors = [*self._inputs.values(), *self._outputs.values()]
        fixed: set[str] = set()
        with contextlib.suppress(NameError):  # an optional tensor's axis may have no value
            while sum(math.prod(self._shape(t, axes)) for t in tensors) > _MOST_SHRUNK_ELEMENTS:
                if not (free := [name for name in axes if name not in fixed and axes[name] > 3]):
                    break
                name = max(free, key=axes.__getitem__)
                smaller = {**axes, name: axes[name] // 2 | axes[name] & 1}
                if self._meets_constraints(smaller):
                    axes = smaller
                else:
                    fixed.add(name)
        return axes

    def _layout(self, name: str, tensor: Json) -> Json:
        # A definition's shapes may count packed elements or their bytes, and it does not say which.
        if tensor["dtype"] not in BY_ARRAY_NAME or BY_ARRAY_NAME[tensor["dtype"]].is_packed:
            raise Skip(f"{name} has the dtype {tensor['dtype']}, which no case can have")
        sizes = map(self._spelt, tensor["shape"] or ())
        shape = [int(size) if size.isdigit() else size for size in sizes]
        return {"shape": shape, "dtype": BY_ARRAY_NAME[tensor["dtype"]].name}

    def _random_fill(self, name: str, dtype: str) -> Json:
        if dtype in ("i16", "i32", "i64"):
            is_constrained = any(re.search(rf"\b{name}\b(?!\.shape)", c) for c in self._constraints)
            if is_constrained or _INDICES.search(name.lower()):
                raise Skip(f"{name} holds indices or lengths, and no workload gives their values")
            return {"fill": {"integers": [-1024, 1024]}}
        return {"fill": {"uniform": [0.05, 2]}} if _POSITIVE.search(name) and "f" in dtype else {}

    def _input(self, name: str, workload: Workload, axes: dict[str, int], output: Path) -> Json:
        tensor = self._inputs[name]
        entry = self._layout(name, tensor)
        kind = _kind_of(workload, name)
        if kind == "safetensors":
            dtype = BY_ARRAY_NAME[tensor["dtype"]]
            file, key = workload.blob(name, self._shape(tensor, axes), dtype)
            entry["file"] = f"{os.path.relpath(file.resolve(), output.resolve())}:{key}"
        elif kind == "scalar":
            entry["fill"] = {"constant": workload.content["inputs"][name]["value"]}
        elif kind == "random":
            entry.update(self._random_fill(name, entry["dtype"]))
        elif kind != "custom":
            raise Skip(f"{name} comes from a source of the unknown type {kind}")
        if name in self._source.written_names():
            entry["clobbered"] = True
        return entry

    def _scalar(self, name: str, workload: Workload, params: Json) -> object:
        kind, dtype = _kind_of(workload, name), self._inputs[name]["dtype"]
        if kind == "scalar":
            value = workload.content["inputs"][name]["value"]
            return float(value) if "float" in dtype else value
        if kind != "custom":
            if "int" in dtype:
                raise Skip(f"no workload gives a value for {name}")
            return True if dtype == "bool" else 0.375
        scope: Json = {}
        exec(self._content["reference"], scope)
        make = scope[self._content["custom_inputs_entrypoint"]]
        numbers = {
            k: int(_evaluated(v, params)) if isinstance(v, str) else v for k, v in params.items()
        }
        value = make(numbers, importlib.import_module("torch").device("cpu"))[name]
        return value.item() if hasattr(value, "item") else value

    def _is_absent(self, name: str, workload: Workload, axes: dict[str, int]) -> bool:
        """The suite's own harness makes up an optional tensor that a workload does not mention."""
        tensor, given = self._inputs[name], workload.content.get("inputs", {})
        if name in given:
            return (
                _kind_of(workload, name) in ("none", "null") or given[name].get("value", 0) is None
            )
        try:
            self._shape(tensor, axes)
            self._random_fill(name, self._layout(name, tensor)["dtype"])
        except (NameError, Skip):
            return bool(tensor.get("optional"))
        return False

    def case(self, workload: Workload, axes: dict[str, int], output: Path) -> Json:
        derived = {name: f"1 * {self._spelt(name)}" for name in self._derived}
        params: Json = {**self._constants, **axes, **derived}
        present = [name for name in self._inputs if not self._is_absent(name, workload, axes)]
        scalars = [name for name in present if self._inputs[name]["shape"] is None]
        for name in sorted(scalars, key=lambda each: _kind_of(workload, each) == "custom"):
            params[name] = self._scalar(name, workload, params)
        tensors = {n: self._input(n, workload, axes, output) for n in present if n not in scalars}
        for name, tensor in self._outputs.items():
            own_name = f"{name}_out" if name in self._inputs else name
            tensors[own_name] = {**self._layout(name, tensor), "role": "output"}
        for name, tensor in {**self._inputs, **self._outputs}.items():
            if name in tensors:
                self._shape(tensor, axes)
        kernel = {
            "kernel": f"{self._file}:run",
            "adapter": f"{_ADAPTERS}:adapt",
            "framework": "torch",
        }
        arguments = " ".join(name if name in present else "None" for name in self._inputs)
        case: Json = {
            "op": "custom",
            "params": {**params, "definition": self._content["name"], "arguments": arguments},
            "tensors": tensors,
            "nan": "ignore",  # neither suite asks what becomes of one
            **dict.fromkeys(("reference", "original", "candidate"), kernel),
        }
        if custom := [n for n in present if n in tensors and _kind_of(workload, n) == "custom"]:
            case["generate"] = {
                **kernel,
                "kernel": f"{self._file}:{self._content['custom_inputs_entrypoint']}",
                "adapter": f"{_ADAPTERS}:generate",
                "params": {"generated": " ".join(custom)},
            }
        return case


def _kind_of(workload: Workload, name: str) -> str:
    entry = workload.content.get("inputs", {}).get(name, {"type": "random"})
    return "none" if entry is None else str(entry["type"])


def _why_not_judged(content: Json, source: ReferenceSource) -> str:
    if not source.has_run():
        return "its reference defines no function run"
    if content.get("op_type") == "sampling" or source.draws_random_numbers():
        return "it samples at random, so no one result is right"
    missing = source.missing_packages()
    return f"its reference imports {missing[0]}, which is not installed" if missing else ""


def _add_workload(
    imported: Imported,
    name: str,
    definition: _Definition,
    workload: Workload,
    output: Path,
    shrinks: bool,
) -> None:
    try:
        axes = {axis: int(value) for axis, value in workload.content["axes"].items()}
        kinds = [_kind_of(workload, each) for each in workload.content.get("inputs", {})]
        if shrinks and "safetensors" not in kinds:
            axes = definition.shrunk(axes)
        name += f"[{','.join(f'{axis}={axes[axis]}' for axis in sorted(axes))}]" if axes else ""
        case = definition.case(workload, axes, output)
    except Skip as reason:
        return imported.skip(name, reason)
    except NameError as error:
        raise Error(f"{workload.file}:{workload.line}: an axis has no value: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise Error(f"{workload.file}:{workload.line}: {_cause(error)}") from None
    if {"name": name, **case} not in imported.cases:  # shrinking makes some alike
        imported.cases.append({"name": imported.unused_name(name), **case})


def _cause(error: Exception) -> str:
    return f"the key {error} is missing" if isinstance(error, KeyError) else str(error)


def add_definition(
    imported: Imported, file: Path, content: Json, workloads: Workloads, output: Path, shrinks: bool
) -> None:
    try:
        name, source = content["name"], ReferenceSource(content["reference"])
        if reason := _why_not_judged(content, source):
            return imported.skip(name, reason)
        written = imported.add_file("references", name, content["reference"].encode())
        definition = _Definition(content, written, source)
    except SyntaxError as error:
        raise Error(f"{file}: line {error.lineno} of its reference: {error.msg}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise Error(f"{file}: {_cause(error)}") from None
    made_up = Workload(file, 1, name, {"axes": dict.fromkeys(definition.variables, 8)})
    for workload in workloads.of(name, file) or [made_up]:
        _add_workload(imported, name, definition, workload, output, shrinks)
