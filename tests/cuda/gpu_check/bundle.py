"""Copies everything that check.py needs out of a build, into a folder that can travel."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIMIT_MIB = 50


def linked_libraries(bundle):
    programs = [bundle / "kernelgate", *(bundle / "lib/kernelgate").glob("*.so")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    # These belong to a machine's own loader, and cannot be brought from another.
    native = re.compile(r"lib(c|m|dl|rt|pthread)\.so")
    paths = {Path(path) for path in re.findall(r"=> (/.*) \(0x", listing)}
    return [path for path in paths if not native.match(path.name)]


def main(build, bundle):
    if not (build / "faulty_cuda.so").exists():
        sys.exit(f"{build} has no CUDA back end: build it where the CUDA Toolkit is installed")
    shutil.rmtree(bundle, ignore_errors=True)
    skip = shutil.ignore_patterns("__pycache__", "bundle.py")
    shutil.copytree(HERE, bundle, ignore=skip)
    shutil.copytree(HERE.parent / "kernels", bundle / "kernels", ignore=skip)
    shutil.copytree(build / "lib/kernelgate", bundle / "lib/kernelgate", ignore=skip)
    shutil.copy(build / "kernelgate", bundle)
    shutil.copy(build / "faulty_cuda.so", bundle)
    (bundle / "spare").mkdir()
    for library in linked_libraries(bundle):
        shutil.copy(library, bundle / "spare")
    mib = sum(path.stat().st_size for path in bundle.rglob("*")) / 2**20
    print(f"{bundle}: {mib:.1f} MiB")
    if mib >= LIMIT_MIB:
        sys.exit(f"the bundle must stay under {LIMIT_MIB} MiB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
