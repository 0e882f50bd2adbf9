"""Fills each `<!-- generated: NAME -->` section of the pages given, from the code's own tables."""

import ast
import functools
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SECTION = re.compile(r"(<!-- generated: (\w+)([^>]*)-->\n).*?(<!-- end -->)", re.S)
LIMITS = [
    ("bytes in a case file", "suite/limits.hpp", "max_case_file_bytes"),
    ("cases in a run, before `exclude` and `--only`", "suite/limits.hpp", "max_cases"),
    ("tensors in a case", "suite/limits.hpp", "max_tensors"),
    ("axes of a tensor", "tensor/layout.hpp", "max_rank"),
    ("bytes that a tensor holds or spans", "tensor/limits.hpp", "max_tensor_bytes"),
    ("nesting of arithmetic", "suite/limits.hpp", "max_arithmetic_depth"),
    ("nesting of JSON", "json/text.hpp", "max_depth"),
    ("bytes in a result file", "report/json.hpp", "max_report_bytes"),
    ("bytes in a `--layout` file", "compare/results/loader.cpp", "max_layout_bytes"),
    ("bytes in a `.npy` header", "tensor/npy.cpp", "max_header_bytes"),
    ("bytes in a safetensors header", "tensor/safetensors.cpp", "max_header_bytes"),
]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(" | ".join(cell.replace("|", "\\|") for cell in line) for line in lines)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def sentence(text: str) -> str:
    """Plain text from the command, as Markdown."""
    return text.replace("*", "\\*") + ("" if text.endswith(".") else ".")


def source(file: str) -> str:
    return (ROOT / "src" / file).read_text()


def captured(pattern: str, text: str) -> str:
    found: str = re.findall(pattern, text, re.S)[0]
    return found


@functools.cache
def output(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def entries(help_text: str, start: str) -> list[tuple[str, str]]:
    """What each line that starts so is about, and its text. CLI11's releases wrap differently."""
    found = re.findall(rf"^  {start}\s+(.*(?:\n {{12,}}\S.*)*)", help_text, re.M)
    return [(name, " ".join(text.split())) for name, text in found]


class Sections:
    """One method for each NAME."""

    def __init__(self, program: str) -> None:
        self._program = program

    def _tasks(self) -> dict[str, list[tuple[str, str]]]:
        groups = re.findall(r"^(\w.*):\n((?:  .*\n)+)", output(self._program, "--help"), re.M)
        tasks = {title: entries(lines, r"([a-z]+)") for title, lines in groups}
        return {title: commands for title, commands in tasks.items() if commands}

    def commands(self) -> str:
        return "\n\n".join(
            table((task, "job"), ((f"`{name}`", sentence(job)) for name, job in commands))
            for task, commands in self._tasks().items()
        )

    def options(self) -> str:
        """Options that the same commands take share a table, and rare ones share the last."""
        takers: dict[tuple[str, str], list[str]] = {}
        for name, _ in (each for commands in self._tasks().values() for each in commands):
            usage = output(self._program, name, "--help")
            for option, text in entries(usage, r"((?:-\w,)? {0,8}--[\w-]+(?: \S+)?)"):
                if "--help" not in option:
                    spelling = re.sub(r"^(-\w), *", r"\1, ", option.strip())
                    takers.setdefault((f"`{spelling}`", sentence(text)), []).append(name)
        groups: dict[str, list[tuple[str, str]]] = {}
        for row, names in takers.items():
            groups.setdefault(quoted(names), []).append(row)
        common = {names: rows for names, rows in groups.items() if len(rows) > 3}
        parts = [table((f"option of {names}", "meaning"), rows) for names, rows in common.items()]
        rare = (
            (option, names, text)
            for names, rows in groups.items()
            if names not in common
            for option, text in rows
        )
        return "\n\n".join([*parts, table(("option", "of", "meaning"), rare)])

    def ops(self) -> str:
        rows = []
        for section in output(self._program, "ops").split("\n\n"):
            name, summary = section.splitlines()[0].split(": ", 1)
            if name in ("custom", "decoder", "lowrank_attention"):  # pages of their own have these
                continue
            params = re.findall(r"param +(\w+) +(?:required|default (\S+))", section)
            tensors = re.findall(r"(?:input|output) +(\w+) +(\[.*\])", section)
            rows.append(
                (
                    f"`{name}`: {sentence(summary)}",
                    quoted("=".join(filter(None, each)) for each in params if each[0] != "dtype"),
                    quoted(tensor + shape.replace(" ", "") for tensor, shape in tensors),
                )
            )
        return table(("op", "params and defaults", "tensors"), rows)

    def dtypes(self) -> str:
        return quoted(captured(r"dtype .*?\((.*?)\)", output(self._program, "ops")).split(", "))

    def keys(self, schema: str, pointer: str = "") -> str:
        """The described properties of an object in one of the schemas."""
        node: Any = json.loads((ROOT / f"reports/{schema}.schema.json").read_text())
        for step in filter(None, pointer.split("/")):
            node = node[int(step) if step.isdigit() else step]
        described = {key: each.get("description") for key, each in node["properties"].items()}
        rows = ((f"`{key}`", text) for key, text in described.items() if text)
        return table(("key", "meaning"), rows)

    def findings(self) -> str:
        enum = captured(r"enum class FindingKind.*?\n(.*?)};", source("model/finding.hpp"))
        kinds = re.findall(r"((?:  // .*\n)*)  (\w+),\n", enum)
        rows = ((f"`{kind}`", " ".join(text.replace("//", "").split())) for text, kind in kinds)
        return table(("kind", "meaning"), rows)

    def call(self) -> str:
        declared = captured(
            r"typedef struct kg_call .*?kg_call;", source("abi/kernelgate/kernel.h")
        )
        return f"```c\n{declared}\n```"

    def docstring(self, file: str, name: str) -> str:
        tree = ast.parse(source(f"python/kernelgate/{file}"))
        definitions = (
            each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)
        )
        return ast.get_docstring(next(each for each in definitions if each.name == name)) or ""

    def limits(self) -> str:
        def value(file: str, constant: str) -> str:
            written = captured(rf"constexpr \w+ {constant} = (.*?);", source(file))
            number, _, shift = re.sub(r"\w+_t|[{}']", "", written).partition("<<")
            if not shift:
                return f"{int(number):,}"
            return f"{int(number) << int(shift) % 10} {'KMGT'[int(shift) // 10 - 1]}iB"

        return table(("limit", "value"), ((what, value(*place)) for what, *place in LIMITS))


def filled(page: str, program: str) -> str:
    def fill(found: re.Match[str]) -> str:
        opening, name, arguments, closing = found.groups()
        return f"{opening}\n{getattr(Sections(program), name)(*arguments.split())}\n\n{closing}"

    return SECTION.sub(fill, page)


if __name__ == "__main__":
    for path in map(Path, sys.argv[2:]):
        path.write_text(filled(path.read_text(), sys.argv[1]))
