"""`kernelgate debug`, under real gdb and valgrind and at a real terminal."""

import json
import os
import re
import select
import subprocess
import time

import pytest
from safetensors.numpy import load_file

GDB = "gdb -q -nx -batch -ex run -ex backtrace"


class Terminal:
    """The command, with a pseudo-terminal as its controlling one."""

    def __init__(self, kg, *arguments):
        self.master, slave = os.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", kg.binary, *arguments],
            cwd=kg.folder,
            env=kg.env | {"TERM": "dumb"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def until(self, prompt):
        shown, deadline = "", time.monotonic() + 120
        while prompt not in shown:
            ready, _, _ = select.select([self.master], [], [], max(0, deadline - time.monotonic()))
            assert ready, shown
            shown += os.read(self.master, 65536).decode(errors="replace")
        return shown

    def enter(self, line, prompt):
        os.write(self.master, f"{line}\n".encode())
        return self.until(prompt)


@pytest.fixture
def terminal(kg):
    opened = []

    def start(case, *flags):
        opened.append(Terminal(kg, "debug", kg.write("cases.json", case), *flags))
        return opened[-1]

    yield start
    for each in opened:
        each.process.kill()
        each.process.wait()
        os.close(each.master)


@pytest.fixture
def debug(kg):
    return lambda case, *flags: kg.run("debug", kg.write("cases.json", case), *flags)


def test_gdb_at_a_terminal_stops_at_the_faulty_line_with_the_probes_values(terminal, twice, place):
    kernel = {"kernel": "faults.c:crashes_on_large_values", "flags": ["-O0"]}
    gdb = terminal(twice(kernel), "--only", "twice", "--wrap", "gdb -q -nx")
    assert "calling the candidate with values 64 times as large" in gdb.until("(gdb) ")
    gdb.enter("set confirm off", "(gdb) ")
    for _ in range(2):
        assert place("faults.c", "large store") in gdb.enter("run", "(gdb) ")
    value = re.search(r"= (\S+)", gdb.enter('print DATA("x")[i]', "(gdb) "))
    assert abs(float(value[1])) > 50


def test_the_command_itself_can_run_under_gdb(kg, twice, place):
    cases = kg.write("cases.json", twice("faults.c:crashes_on_large_values"))
    command = [*GDB.split(), "--args", kg.binary, "debug", cases]
    done = subprocess.run(
        command, cwd=kg.folder, env=kg.env, capture_output=True, text=True, timeout=300, check=False
    )
    assert re.search(rf"#0 .* at \S*{place('faults.c', 'large store')}", done.stdout), done


def test_gdb_follows_a_python_kernel_into_its_native_code(terminal, twice, place, build_library):
    build_library()
    gdb = terminal(twice("faults.py:calls_c"), "--wrap", "gdb -q -nx")
    assert place("faults.py", "foreign call") in gdb.until("(gdb) ")
    assert place("faults.c", "null store") in gdb.enter("run", "(gdb) ")


def test_gdb_stops_where_the_sanitizer_does(kg, debug, twice, place):
    if kg.sanitized:
        pytest.skip("this worker has a sanitizer's runtime of its own")
    outcome = debug(twice("faults.c:overreads"), "--sanitize", "--wrap", GDB)
    assert re.search(rf"#\d+ .* overreads .*{place('faults.c', 'overread')}", outcome.stdout), (
        outcome
    )


def test_valgrind_names_the_line_of_a_use_after_free(kg, debug, twice, place):
    if kg.sanitized:
        pytest.skip("valgrind cannot run this worker")
    outcome = debug(twice("faults.c:uses_after_free"), "--wrap", "valgrind -q --error-exitcode=9")
    assert outcome.code == 9, outcome
    assert f"uses_after_free ({place('faults.c', 'use after free')})" in outcome.stderr


def test_a_breakpoint_in_python_stops_on_the_failing_probe_alone(terminal, twice, line_of):
    pdb = terminal(twice("faults.py:stops"))
    shown = pdb.until("(Pdb) ")
    assert (
        "mismatch" in shown
        and f"faults.py({line_of('faults.py', 'after the breakpoint')})" in shown
    )
    assert "True" in pdb.enter("p bool(largest > 50)", "(Pdb) ")
    assert "(Pdb)" not in pdb.enter("continue", "the call has returned")
    assert pdb.process.wait(60) == 1


def test_an_exception_opens_pdb_at_its_line(terminal, twice, line_of):
    pdb = terminal(twice("faults.py:raises_on_large_values"))
    assert f"faults.py({line_of('faults.py', 'large raise')})" in pdb.until("(Pdb) ")
    assert "True" in pdb.enter("p bool(largest > 50)", "(Pdb) ")
    pdb.enter("quit", "kernel_error")
    assert pdb.process.wait(60) == 1


def test_the_call_is_made_in_the_commands_own_process(kg, twice):
    kg.write("pid.py", "import os\ndef f(x):\n    print('in', os.getpid())\n    return 2 * x")
    command = [kg.binary, "debug", kg.write("cases.json", twice("pid.py:f"))]
    with subprocess.Popen(command, cwd=kg.folder, env=kg.env, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read().decode()
    assert process.returncode == 0
    assert re.findall(r"^in (\d+)$", printed, re.MULTILINE) == [str(process.pid)]


def test_a_probe_or_a_neighbour_that_passes_can_be_named(kg, debug, twice):
    kg.write("shows.py", "def f(x):\n    print(x.shape, abs(x).max() > 50)\n    return 2 * x")
    case = twice("shows.py:f")
    assert debug(case, "--probe", "values 64 times as large").stdout.endswith("(3, 7) True\n")
    assert debug(case, "--neighbour", "cols=2").stdout.endswith("(3, 2) False\n")
    outcome = debug(case, "--probe", "huge")
    assert outcome.code == 2 and "values 64 times as large" in outcome.stderr


def test_a_stale_result_is_replayed_after_the_call_that_it_is_from(debug, twice):
    assert "after a first call" in debug(twice("faults.py:remembers")).stderr


def test_a_wrong_repeat_is_replayed_after_every_call_before_it(debug, twice):
    assert debug(twice("faults.py:wrong_from_the_third_call")).stdout.endswith("call 2\ncall 3\n")


SUMS = """
def total(x, state, step, raises):
    state += x
    print("step", step, state.tobytes().hex())
    assert not raises or step < 2
    return state * (1 if step < 2 else 1.5)

def right(x, state):
    state += x
    return state.copy()
"""


@pytest.mark.parametrize("raises", [False, True])
def test_a_sequence_is_replayed_and_saved_at_its_failing_step(kg, debug, raises):
    kg.write("sums.py", SUMS)
    case = {
        "op": "custom",
        "tensors": {
            "x": {"shape": [4]},
            "state": {"shape": [4], "role": "inout"},
            "out": {"shape": [4], "role": "output"},
        },
        "sequence": {"steps": 5},
        "reference": "sums.py:right",
        "candidate": {"kernel": "sums.py:total", "params": {"raises": raises}},
    }
    outcome = debug(case, "--save", "saved")
    gated, replayed = (re.findall(r"step \d \w{32}", t) for t in (outcome.stderr, outcome.stdout))
    assert outcome.code == 1 and len(replayed) == 3 and replayed == gated[:3], outcome
    (saved,) = map(load_file, kg.folder.glob("saved/failures/*"))
    assert replayed[2].endswith((saved["input.state"] + saved["input.x"]).tobytes().hex())
    assert ("budget.out" in saved) != raises


def test_it_takes_one_case(debug, twice):
    outcome = debug(twice("faults.c:plain", params={"rows": 1}, matrix={"cols": [2, 3]}))
    assert outcome.code == 2 and "--only 'twice[cols=2]'" in outcome.stderr


def test_serve_does_not_give_its_process_away(kg, twice):
    request = json.dumps({"arguments": ["debug", str(kg.write("c.json", twice("faults.c:plain")))]})
    done = subprocess.run(
        [kg.binary, "serve"], input=f"{request}\n" * 2, capture_output=True, text=True, check=True
    )
    assert [json.loads(line)["exit_code"] for line in done.stdout.splitlines()] == [2, 2]
