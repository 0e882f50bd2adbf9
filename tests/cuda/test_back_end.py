"""The back end alone, on the simulator: back_end_checks.cpp, and proof that it can fail."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import Kernelgate

SOURCES = Path(__file__).resolve().parents[2] / "src/device/cuda"
SYNCHRONISE = re.compile(r"(KG_CUDA\(cuda\w+Synchronize,|check\(cuda\w+Synchronize\().*;")
SITES = [
    pytest.param(source, found.span(), id=f"{source.stem}-{number}")
    for source in sorted(SOURCES.glob("*.cpp"))
    for number, found in enumerate(SYNCHRONISE.finditer(source.read_text()))
]


def run_checks(simulator, back_end, *flags):
    return subprocess.run(
        [simulator / "back_end_checks", *flags],
        env={"KERNELGATE_CUDA_BACKEND": str(back_end)},
        capture_output=True,
        text=True,
        check=False,
    )


def build_with(kg, simulator, source, text):
    """The back end with `text` in place of one source file, from the build's other objects."""
    entries = json.loads((kg.build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}
    others = [commands[file] for file in SOURCES.glob("*.cpp") if file != source]
    objects = [command[command.index("-o") + 1] for command in others]
    compiler = commands[source][: commands[source].index("-o")]
    output = kg.folder / "device_cuda.so"
    inputs = [kg.write(source.name, text), *objects, simulator / "libcuda_simulator.so"]
    flags = ["-O0", "-w", "-shared", "-o", output]
    subprocess.run([*compiler, *inputs, *flags, "-lfmt"], cwd=kg.build, check=True)
    return output


def test_back_end_passes_its_checks(simulator):
    done = run_checks(simulator, simulator / "device_cuda.so")
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(Kernelgate.sanitized, reason="it links the plain build's objects")
@pytest.mark.parametrize(("source", "span"), SITES)
def test_removing_a_synchronise_fails_a_check(kg, simulator, source, span):
    text = source.read_text()
    broken = build_with(kg, simulator, source, text[: span[0]] + "{}" + text[span[1] :])
    done = run_checks(simulator, broken, "--gtest_fail_fast")
    assert "[  FAILED  ]" in done.stdout, done.stdout


def test_no_synchronise_escapes_that_test():
    calls = sum(
        len(re.findall(r"[ (]cuda\w+Synchronize", f.read_text())) for f in SOURCES.iterdir()
    )
    assert calls == len(SITES) > 0
