"""Takes nvcc's command line and builds a shared library for the simulator with the host compiler.

The source is preprocessed first, so that launches and shared memory in headers and macros are
rewritten too. The build generates a launcher, `nvcc`, that supplies the first three arguments.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAUNCH = re.compile(r"<<<(.*?)>>>(?=\s*\()", re.DOTALL)
NAME_AT_END = re.compile(r"(?:::\s*)?(?:\w+\s*::\s*)*\w+\s*$")
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+([^;]*?)(\w+)\s*\[\s*\]\s*;")
FOR_DEVICE_ONLY = re.compile(
    r"-(arch|gencode|Xptxas|lineinfo|cudart|-expt|-use_fast_math|-extended-lambda)"
)
TAKES_A_VALUE = {"-arch", "-gencode", "-Xptxas", "-Xcompiler", "-Xlinker", "-cudart", "-MF", "-MT"}


def kernel_start(text):
    """Where the name at the end of `text` starts, with any template arguments that it has."""
    end = len(text.rstrip())
    depth = 0
    while depth or text[end - 1] == ">":
        end -= 1
        depth += {">": 1, "<": -1}.get(text[end], 0)
    return NAME_AT_END.search(text, max(0, end - 200), end).start()


def rewrite(source):
    *pieces, rest = LAUNCH.split(source)
    result = ""
    for before, configuration in zip(pieces[::2], pieces[1::2], strict=True):
        start = kernel_start(before)
        thread = f"[=](auto... sim_arguments) {{ {before[start:]}(sim_arguments...); }}"
        result += f"{before[:start]} ::sim::launcher({thread}, {configuration})"
    result = DYNAMIC_SHARED.sub(r"auto* \2 = (\1*)::sim::dynamic_shared_memory();", result + rest)
    # Blocks run one after another, so one static variable serves them all.
    return re.sub(r"(static\s+)?\b__shared__\b", "static", result)


def host_flags(arguments):
    """The sources, the output, the flags for the preprocessor alone, and the other flags."""
    sources, output, preprocessor, flags = [], "a.out", [], []
    arguments = iter(arguments)
    for argument in arguments:
        name, _, value = argument.partition("=")
        if argument in TAKES_A_VALUE or argument == "-o":
            value = next(arguments)
        if name == "-o":
            output = value
        elif name in ("-MF", "-MT"):
            preprocessor += [name, value]
        elif name in ("-MD", "-MMD"):
            preprocessor.append(name)
        elif name == "-Xcompiler":
            flags += value.split(",")
        elif name == "-Xlinker":
            flags.append(f"-Wl,{value}")
        elif argument.endswith(".cu"):
            sources.append(argument)
        elif not FOR_DEVICE_ONLY.match(name):
            flags.append(argument)
    return sources, output, preprocessor, flags


def main(compiler, toolkit_include, simulator, *arguments):
    if "--version" in arguments:
        print("A stand-in for nvcc, for the simulator.")
        return 0
    (source,), output, preprocessor, flags = host_flags(arguments)
    if preprocessor and "-MT" not in preprocessor:
        preprocessor += ["-MT", output]
    preprocessor += ["-isystem", toolkit_include, "-include", HERE / "device_code.hpp"]
    if "-M" in flags:
        command = [compiler, *flags, *preprocessor, "-x", "c++", source]
        return subprocess.run(command, check=False).returncode
    expanded = subprocess.run(
        [compiler, "-E", *flags, *preprocessor, "-x", "c++", source],
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if expanded.returncode != 0:
        return expanded.returncode
    link = [simulator, f"-Wl,--disable-new-dtags,-rpath,{Path(simulator).parent}"]
    return subprocess.run(
        [compiler, "-x", "c++-cpp-output", "-", "-x", "none", *flags, *link, "-o", output],
        input=rewrite(expanded.stdout),
        text=True,
        check=False,
    ).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
