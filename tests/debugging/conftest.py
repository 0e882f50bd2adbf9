import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def twice(kg):
    """Gives the case for one of the faulty kernels, which are copied into the test's folder."""
    for name in ("faults.c", "faults.py"):
        shutil.copy(HERE / name, kg.folder)

    def case(candidate, **keys):
        tensors = {"x": {"shape": ["rows", "cols"]}}
        return {
            "name": "twice",
            "op": "custom",
            "params": {"rows": 3, "cols": 7},
            "tensors": tensors | {"out": tensors["x"] | {"role": "output"}},
            "reference": "faults.c:reference",
            "original": "faults.c:plain",
            "candidate": candidate,
        } | keys

    return case


@pytest.fixture
def line_of():
    def find(file, comment):
        lines = (HERE / file).read_text().splitlines()
        marks = (f"/* {comment} */", f"# {comment}")
        (number,) = (n for n, line in enumerate(lines, 1) if any(m in line for m in marks))
        return number

    return find


@pytest.fixture
def place(line_of):
    return lambda file, comment: f"{file}:{line_of(file, comment)}"


@pytest.fixture
def build_library(kg, twice):
    def build(*flags, compiler="cc", name="libfaults.so"):
        include = f"-I{kg.build}/lib/kernelgate/include"
        command = [compiler, "-shared", "-fPIC", "-g", include, *flags, "faults.c", "-o", name]
        subprocess.run(command, cwd=kg.folder, check=True)

    return build
