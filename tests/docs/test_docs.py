"""The manual's commands work, and what it names exists. See pages.py for the convention."""

import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from docs.pages import PAGES, prose, quoted_lines, script

COMMAND = re.compile(
    r"(?:^|\$ |\$\(|<\(|run: |&& |/)\s*kernelgate ([a-z][\w-]*)(?![\w:])([^#|;&)]*)"
)


def name_of(page):
    return str(page.relative_to(ROOT))


def follow(kg, markdown):
    return subprocess.run(
        ["bash", "-eux", "-c", script(markdown)],
        cwd=kg.folder,
        env={
            **kg.env,
            "PATH": f"{kg.build}:{kg.env['PATH']}",
            "PYTHONPATH": str(kg.build / "lib/kernelgate/python"),
            "GIT_CONFIG_GLOBAL": str(kg.write(".gitconfig", "[user]\nname=A\nemail=a@example.com")),
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )


@pytest.mark.parametrize("page", [p for p in PAGES if script(p.read_text())], ids=name_of)
def test_the_commands_run(kg, page):
    for folder in ("cases", "reports"):
        shutil.copytree(ROOT / folder, kg.folder / folder)
    done = follow(kg, page.read_text())
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize(
    ("commands", "holds"),
    [
        ('cat a/b.txt | grep -q "it\'s"', True),
        ("false\ntrue", False),
        ("test -f \\\n  absent  # exits 1", True),
        ("true  # exits 1\ntrue", False),
    ],
)
def test_a_page_fails_when_a_command_ends_otherwise_than_it_says(kg, commands, holds):
    page = f"```text file=a/b.txt\nit's\n```\n\n```sh\n{commands}\n```\n"
    assert (follow(kg, page).returncode == 0) == holds


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_and_options_named_exist(kg, page):
    for line in quoted_lines(page.read_text()):
        for command, rest in COMMAND.findall(line):
            usage = kg.run(command, "--help").stdout
            assert f"kernelgate {command} [OPTIONS]" in usage, line
            known = re.findall(r"--[\w-]+", usage)
            assert set(re.findall(r"(?<= )--[a-z][\w-]*", rest)) <= set(known), line
        for name in re.findall(r"(?<![\w/])scripts/[\w-]+", line):
            assert (ROOT / name).exists(), line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]+`", "", prose(page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            titles = re.findall(r"^#+ (.*)", prose(target.read_text()), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
