"""Checks the CUDA back end on a real card, a row at a time. It runs from its bundle."""

import argparse
import subprocess
import sys
from pathlib import Path

import framework_rows
import native_rows
import timing_rows
from machine import HERE, Machine, Skipped

# The most basic come first, so that a run cut short still teaches. Each yields rows of
# (name, whether it went as it should, what was seen).
GROUPS = {
    group.__name__: group
    for group in (
        native_rows.faults,
        native_rows.shipped,
        native_rows.sources,
        native_rows.surroundings,
        native_rows.memory,
        native_rows.sequences,
        native_rows.packed,
        native_rows.debugging,
        timing_rows.equal,
        timing_rows.planted,
        timing_rows.one_clock,
        timing_rows.cold_cache,
        framework_rows.pytorch,
        framework_rows.tensor_cores,
        framework_rows.triton,
        framework_rows.python_api,
        framework_rows.jax,
        framework_rows.one_worker,
        timing_rows.do_bench,
        timing_rows.tuned,
        native_rows.sanitizer,
        framework_rows.large,
    )
}


def rows_of(name, machine):
    try:
        for row, good, seen in GROUPS[name](machine):
            yield "ok" if good else "FAILED", f"{name}: {row}", seen
    except Skipped as reason:
        yield "skipped", name, str(reason)
    except subprocess.TimeoutExpired:
        yield "FAILED", name, "out of time"
    except RuntimeError as error:
        yield "FAILED", name, " ".join(str(error).strip().splitlines()[-3:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP")
    parser.add_argument("--seconds", type=float, default=900, help="stop after this long")
    parser.add_argument("--output", type=Path, default=HERE / "reports", help="for the reports")
    parser.add_argument("--simulator", type=Path, help="a build's simulator/, in place of a card")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    simulator = options.simulator and options.simulator.resolve()
    machine = Machine(options.output, options.device, simulator, options.seconds)

    with (options.output / "rows.txt").open("w") as saved:

        def say(line):
            for stream in (sys.stdout, saved):
                print(line, file=stream, flush=True)

        results = []
        for name in options.only:
            for result, row, seen in rows_of(name, machine):
                if not results:
                    say(machine.card())
                results.append(result)
                say(f"{result:7}  {row:48}  {seen}")
    return 1 if "FAILED" in results else 3 if "skipped" in results else 0


if __name__ == "__main__":
    sys.exit(main())
