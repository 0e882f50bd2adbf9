"""Reads the manual's code blocks. docs/contributing.md shows the convention with an example.

```sh               Run by bash, in one shell for the page, in a folder that holds a copy of
                    cases/ and reports/. A command must exit 0, or N if it ends in `# exits N`.
```LANG file=NAME   Written to that file, at that point of the page.
```console          Not run: for output, and for what needs a GPU, root, a cluster or minutes.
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
]
FENCE = re.compile(r"^ *(`{3,})(\w*)([^\n`]*)\n(.*?)^ *\1$", re.M | re.S)
# A command with its continuation lines.
EXPECTS_A_CODE = re.compile(r"^((?:.*\\\n)*[^#\n]+#.*\bexits? (\d+)\b.*)$", re.M)


@dataclass(frozen=True)
class Block:
    language: str
    file: str | None
    text: str


def blocks(markdown):
    for _, language, rest, text in FENCE.findall(markdown):
        file = re.search(r"\bfile=(\S+)", rest)
        yield Block(language, file and file[1], dedent(text))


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


def quoted_lines(markdown):
    """Every line of code on the page, whether it is run or not."""
    for block in blocks(markdown):
        yield from block.text.replace("\\\n", " ").splitlines()
    for span in re.findall(r"`([^`]+)`", prose(markdown)):
        yield span.replace("\n", " ")
