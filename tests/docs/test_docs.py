"""The manual's commands work, and what it names exists. See pages.py for the convention."""

import json
import re
import runpy
import shutil
import subprocess

import jsonschema
import pytest
from conftest import ROOT
from docs.pages import PAGES, missing_output, prose, quoted_lines, script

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
    assert not missing_output(page.read_text(), done.stdout), done.stdout[-6000:]


def test_shown_output_may_differ_in_numbers_alone():
    page = "```text output\n  a   failed 1e-07\n```\n"
    assert not missing_output(page, "case\na failed  -2.5\n")
    assert missing_output(page, "a passed 1e-07\n") == ["a   failed 1e-07"]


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


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/reference/*.md")), ids=name_of)
def test_the_reference_is_current(kg, page):
    filled = runpy.run_path(str(ROOT / "scripts/lib/reference.py"))["filled"]
    assert filled(page.read_text(), str(kg.binary)) == page.read_text(), "run scripts/reference"


@pytest.mark.parametrize(("folder", "most"), [("docs/guide", 8000), ("docs", 21999)])
def test_the_manual_is_short(folder, most):
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in (".md", ".yml")]
    assert sum(len(file.read_text().split()) for file in files) <= most


def test_the_layout_schema_has_the_readers_keys_and_fits_the_shipped_layouts():
    schema = json.loads((ROOT / "reports/layout.schema.json").read_text())
    described = {key for each in (schema, *schema["$defs"].values()) for key in each["properties"]}
    reader = (ROOT / "src/compare/results/file_layout.cpp").read_text()
    assert described == set(re.findall(r'field(?:\.required)?\("(\w+)"', reader))
    layouts = sorted(ROOT.glob("src/compare/results/layouts/*.json"))
    assert layouts
    for layout in layouts:
        uncommented = re.sub(r"(?m)^\s*//.*", "", layout.read_text())
        jsonschema.validate(json.loads(uncommented), schema)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_source_files_named_exist(page):
    for name in re.findall(r"`((?:src|tests)/[\w/.]+)`", prose(page.read_text())):
        assert (ROOT / name).exists() or "NAME" in name, name


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]+`", "", prose(page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            titles = re.findall(r"^#+ (.*)", prose(target.read_text()), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
