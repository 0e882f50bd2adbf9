"""What the text of a definition's reference shows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from importlib.util import find_spec

_RANDOM = re.compile(
    r"multinomial|rand(n|int|perm)?(_like)?|(bernoulli|normal|poisson)_?|(exponential|uniform)_"
    r"|gumbel_softmax|r?sample"
)


class ReferenceSource:
    def __init__(self, text: str) -> None:
        self._tree = ast.parse(text)
        self._functions = {f.name: f for f in self._tree.body if isinstance(f, ast.FunctionDef)}

    def has_run(self) -> bool:
        return "run" in self._functions

    def _reached_by_run(self) -> Iterator[ast.AST]:
        reached = ["run"]
        for name in reached:
            for node in ast.walk(self._functions[name]):
                yield node
                if isinstance(node, ast.Name) and node.id in self._functions.keys() - reached:
                    reached.append(node.id)

    def draws_random_numbers(self) -> bool:
        called = (node.func for node in self._reached_by_run() if isinstance(node, ast.Call))
        return any(isinstance(f, ast.Attribute) and _RANDOM.fullmatch(f.attr) for f in called)

    def missing_packages(self) -> list[str]:
        names = []
        for node in self._tree.body:
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
        return [name for name in names if find_spec(name.partition(".")[0]) is None]

    def written_names(self) -> set[str]:
        """The names that `run` changes in place."""
        targets: list[ast.expr] = []
        for node in ast.walk(self._functions["run"]):
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                targets.append(node.value)
            elif isinstance(node, ast.AugAssign):
                targets.append(node.target)
            elif isinstance(node, ast.Attribute) and re.fullmatch("[a-z].*[a-z]_", node.attr):
                targets.append(node.value)
        return {re.split(r"\W", ast.unparse(target))[0] for target in targets}
