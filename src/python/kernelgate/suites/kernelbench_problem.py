"""A KernelBench problem's module, with its constants as params."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Params = dict[str, Any]
_NUMBERS = (bool, int, float)


def _constants_in(statement: ast.stmt) -> list[str]:
    """The names that it sets from nothing but numbers. Others follow from those."""
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return []
    if any(isinstance(node, ast.Name) for node in ast.walk(statement.value)):
        return []
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _as_params(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (tuple, list)):
        parts = ((f"{name}_{index}", part) for index, part in enumerate(value))
        yield from (part for part in parts if type(part[1]) in _NUMBERS)
    elif type(value) in _NUMBERS and name not in ("dtype", "seed"):
        yield name, value


def _overridden(name: str, value: Any, params: Mapping[str, Any]) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)(params.get(f"{name}_{i}", part) for i, part in enumerate(value))
    return params.get(name, value) if any(_as_params(name, value)) else value


class Problem:
    def __init__(self, file: Path) -> None:
        statements = ast.parse(file.read_bytes(), str(file)).body
        self._steps = [
            (compile(ast.Module([each], []), str(file), "exec"), _constants_in(each))
            for each in statements
        ]
        self.usual = self.module_with({})
        self.params: Params = {
            key: value
            for _, names in self._steps
            for name in names
            for key, value in _as_params(name, self.usual[name])
        }

    def module_with(self, params: Mapping[str, Any]) -> dict[str, Any]:
        scope: dict[str, Any] = {"__name__": __name__, "get_init_inputs": list}
        changed = {key: value for key, value in params.items() if self.params.get(key) != value}
        for code, names in self._steps:
            exec(code, scope)
            scope.update({name: _overridden(name, scope[name], changed) for name in names})
        return scope
