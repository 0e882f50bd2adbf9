"""Checks that each of the given files under src/ includes only folders that come before its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ORDER = [
    *("abi", "base", "json", "tensor", "stats", "model", "ops", "suite", "judge", "device"),
    *("worker", "resolve", "exec", "oracle", "check", "timing", "report", "compare", "render"),
    *("commands", "cli"),
]
# The worker shares its process with a kernel, and the shipped kernels are ordinary plug-ins.
ALLOWED = {folder: set(ORDER[: index + 1]) for index, folder in enumerate(ORDER)} | {
    "worker": {"abi", "base", "tensor", "device", "worker", "model/finding.hpp"},
    "kernels": {"kernels"},
    "python": set(),
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def violations(path: Path) -> Iterator[str]:
    own = path.parts[1]
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        folder = Path(match[1]).parts[0]
        is_allowed = not {folder, match[1]}.isdisjoint(ALLOWED.get(own, ()))
        if folder == ".." or (folder in ALLOWED and not is_allowed):
            yield f"{path}:{number}: {own}/ may not include {match[1]}"


def main() -> int:
    found = [message for name in sys.argv[1:] for message in violations(Path(name))]
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
