"""Reads the manual's code blocks, which are marked in these ways.

```sh               Run by bash, in one shell for the page, in a folder that holds a copy of
                    cases/ and reports/. A command must exit 0, or N if it ends in `# exits N`.
```LANG file=NAME   Written to that file, at that point of the page.
```text output      Lines that the page's commands must print, though with any numbers and spacing.
```console          Not run: for timings, and for what needs a GPU, root, a cluster or minutes.
                    Here, as in inline code, the commands and options named must exist.
"""

import re
import shlex
from dataclasses import dataclass
from textwrap import dedent

from conftest import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("cases/**/*.md")),
    ROOT / "tests/cuda/README.md",
]
FENCE = re.compile(r"^ *(`{3,})(\w*)([^\n`]*)\n(.*?)^ *\1$", re.M | re.S)
# A command with its continuation lines.
EXPECTS_A_CODE = re.compile(r"^((?:.*\\\n)*[^#\n]+#.*\bexits? (\d+)\b.*)$", re.M)


@dataclass(frozen=True)
class Block:
    language: str
    file: str | None
    text: str
    is_output: bool


def blocks(markdown):
    for _, language, rest, text in FENCE.findall(markdown):
        file = re.search(r"\bfile=(\S+)", rest)
        yield Block(language, file and file[1], dedent(text), rest.strip() == "output")


def prose(markdown):
    return FENCE.sub("", markdown)


def script(markdown):
    """What a reader who follows the page from top to bottom does."""
    steps = []
    for block in blocks(markdown):
        if block.file:
            file = shlex.quote(block.file)
            steps.append(
                f'mkdir -p "$(dirname {file})"; printf %s {shlex.quote(block.text)} >{file}'
            )
        elif block.language in ("sh", "bash", "shell"):
            checked = r"_code=0; {\n\1\n} || _code=$?; test $_code = \2"
            steps.append(EXPECTS_A_CODE.sub(checked, block.text))
    return "\n".join(steps)


def missing_output(markdown, printed):
    def outline(line):
        return " ".join(re.sub(r"-?\d[\d.]*(e[-+]\d+)?", "0", line).split())

    seen = set(map(outline, printed.splitlines()))
    shown = (line for each in blocks(markdown) if each.is_output for line in each.text.splitlines())
    return [line for line in shown if line and outline(line) not in seen]


def quoted_lines(markdown):
    """Every line of code on the page, whether it is run or not."""
    for block in blocks(markdown):
        yield from block.text.replace("\\\n", " ").splitlines()
    for span in re.findall(r"`([^`]+)`", prose(markdown)):
        yield span.replace("\n", " ")
