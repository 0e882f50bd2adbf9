import functools
import re
import subprocess

import pytest


@functools.cache
def has_toolkit():
    release = re.search(r"release (\d+)", subprocess.getoutput("nvcc --version"))
    return bool(release) and int(release[1]) >= 12


@pytest.fixture
def simulator(kg):
    """The folder of the simulator's build. From here on, `kg` finds a simulated card."""
    folder = kg.build / "simulator"
    if not (folder / "device_cuda.so").exists():
        # CI accepts only the second, so that it sees a build that overlooks the toolkit.
        pytest.skip("built without the CUDA back end" if has_toolkit() else "no CUDA Toolkit 12")
    kg.env["KERNELGATE_CUDA_BACKEND"] = str(folder / "device_cuda.so")
    kg.env["CUDACXX"] = str(folder / "nvcc")
    if kg.sanitized:  # whose dlopen ignores the caller's run path
        kg.env["LD_LIBRARY_PATH"] = str(folder)
    return folder


@pytest.fixture
def traced(kg):
    """An environment that traces runtime calls, and a function that reads their names."""
    trace = kg.write("trace", "")
    return {"KERNELGATE_SIM_TRACE": str(trace)}, lambda: trace.read_text().split()


@pytest.fixture
def norm_case(simulator):
    """Makes a case whose candidate is one of the kernels in kernels/faulty.cu."""

    def make(symbol, candidate=None, **more):
        library = simulator / "faulty.so"
        return {
            "name": symbol,
            "op": "rmsnorm",
            "params": {"rows": 3, "cols": 300},
            "original": f"{library}:right",
            "candidate": {"kernel": f"{library}:{symbol}", **(candidate or {})},
            **more,
        }

    return make
