"""--help, --version and completion in real shells."""

import os
import re
import shlex
import shutil
import subprocess

import pytest


def listed_under(heading, text):
    """CLI11's releases differ in the case of headings, and in spacing."""
    return re.split(f"(?im)^{heading}:$", text)[1]


def commands(kg):
    return re.findall(r"^  ([a-z]+) ", kg.run("--help").stdout, re.M)


def options(kg, command):
    listed = listed_under("options", kg.run(command, "--help").stdout)
    return re.findall(r"^  (?:-\w,)? {0,8}(--[\w-]+)", listed, re.M)


def test_version_is_the_projects(kg):
    declared = re.search(r"kernelgate VERSION (\S+)", (kg.root / "CMakeLists.txt").read_text())
    assert kg.run("--version").stdout == f"kernelgate {declared[1]}\n"


def test_every_command_has_an_example_that_uses_its_real_options(kg):
    assert {"gate", "diff", "init"} <= set(commands(kg))
    for command in commands(kg):
        example = kg.run(command, "--help").stdout.partition("Example:")[2]
        assert f"kernelgate {command}" in example
        assert set(re.findall(r"--[\w-]+", example)) <= set(options(kg, command))


def test_the_manual_names_every_command_and_option(kg):
    manual = (kg.root / "docs/reference/commands.md").read_text()
    for command in commands(kg):
        assert f"`{command}` |" in manual
        assert set(options(kg, command)) - {"--help"} <= set(re.findall(r"--[\w-]+", manual))


def test_help_groups_the_commands_by_task(kg):
    text = kg.run("--help").stdout
    for task, command in ("check a kernel", "gate"), ("read results", "diff"), ("set up", "doctor"):
        assert f"\n  {command} " in listed_under(task, text).split("\n\n")[0]


def test_help_is_a_command_too(kg):
    assert kg.run("help").stdout == kg.run("--help").stdout
    assert kg.run("help", "gate").stdout == kg.run("gate", "--help").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("gaet a.json", 'did you mean "gate"'),
        ("help gaet", 'did you mean "gate"'),
        ("gate a.json --no-timming", 'did you mean "--no-timing"'),
        ("gate --sead=1", 'did you mean "--seed"'),
        ("--no-timing gate a.json", "after the command"),
        ("diff a.json", "kernelgate diff --help"),
        ("diff a.json b.json c.json", "c.json"),
    ],
)
def test_bad_usage_exits_2_and_says_what_was_meant(kg, words, cause):
    refused = kg.run(*words.split())
    assert (refused.code, refused.stdout) == (2, "")
    assert cause in refused.stderr


def bash(kg, line):
    words = shlex.join(line.split(" "))
    script = f"""source <(kernelgate completion bash)
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _kernelgate
        echo "${{COMPREPLY[@]}}" """
    return shell(kg, "bash", "-ec", script).split()


def fish(kg, line):
    script = f"kernelgate completion fish | source; complete -C {shlex.quote(line)}"
    return re.findall(r"^[^\t\n]+", shell(kg, "fish", "--no-config", "-c", script), re.M)


def zsh(kg, line):
    # zsh completes only at a terminal. Control-A inserts every match, for `echo` to print.
    kg.write(
        "setup.zsh",
        """autoload -U compinit; compinit -uD; source <(kernelgate completion zsh)
        all() { _main_complete; compstate[insert]=all }; zle -C all complete-word all
        bindkey -e; bindkey '^A' all; kernelgate() { print -l -- $@ > words; exit }""",
    )
    script = f"""zmodload zsh/zpty; zpty z zsh -fi; zpty -w z source setup.zsh
        zpty -w z {shlex.quote(line)}$'\\x01'; zpty -r z >/dev/null; cat words"""
    return shell(kg, "zsh", "-fc", script).split()[line.count(" ") - 1 :]


def shell(kg, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    env = {"PATH": f"{kg.build}:{os.environ['PATH']}", "HOME": str(kg.folder), "TERM": "xterm"}
    return subprocess.check_output(command, cwd=kg.folder, env=env, text=True, timeout=120)


@pytest.mark.parametrize("complete", [bash, zsh, fish])
def test_commands_options_and_values_complete(kg, complete):
    assert complete(kg, "kernelgate hist") == ["history"]
    assert complete(kg, "kernelgate gate cases.json --no-ti") == ["--no-timing"]
    assert sorted(complete(kg, "kernelgate gate --device c")) == ["cpu", "cuda"]
    assert complete(kg, "kernelgate show --format mark") == ["markdown"]
    assert complete(kg, "kernelgate paths inc") == ["include"]
