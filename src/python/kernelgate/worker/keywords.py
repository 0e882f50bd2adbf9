"""Which of its **keywords a function can read, going by its source."""

from __future__ import annotations

import ast
import functools
import inspect
import textwrap
from typing import Any


def _literal_key(user: ast.AST, outer: ast.AST | None) -> object:
    """The key in `d["key"]`, `"key" in d`, `d.get("key")` or `d.pop("key")`, or else None."""
    key: ast.AST | None = None
    if isinstance(user, ast.Subscript):
        key = user.slice
    elif isinstance(user, ast.Compare) and isinstance(user.ops[0], (ast.In, ast.NotIn)):
        key = user.left
    elif isinstance(user, ast.Attribute) and user.attr in ("get", "pop"):
        key = next(iter(outer.args), None) if isinstance(outer, ast.Call) else None
    return key.value if isinstance(key, ast.Constant) else None


def may_read_keyword(function: Any, keywords: str, name: str) -> bool:
    """False only if every use of the parameter `keywords` looks up some other name."""
    if hasattr(function, "__wrapped__"):  # its wrapper sees them first
        return True
    if isinstance(function, functools.partial):
        return may_read_keyword(function.func, keywords, name)
    code = function if inspect.isroutine(function) else function.__call__
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, TypeError, SyntaxError):  # it has no source of its own
        return True
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    return any(
        node.id != keywords or _literal_key(parent, parents.get(parent)) in (None, name)
        for node, parent in parents.items()
        if isinstance(node, ast.Name) and node.id in (keywords, "locals", "vars")
    )
