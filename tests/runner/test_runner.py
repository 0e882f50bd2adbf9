"""The time limit and the rule on skips, each in a pytest of its own."""

import re
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import BUILD, ROOT
from runner.skips import ALLOWED
from waiting import is_gone, wait_until

CONFTEST = """
from runner import time_limit
time_limit.GRACE_S = {}
pytest_plugins = ["runner.time_limit", "runner.skips"]
"""
HEAD = """
import ctypes, signal, subprocess, time
import pytest

@pytest.fixture
def child():
    # A daemon, which leaves the session and loses its parent, and an ordinary child.
    script = "(setsid sleep 600 & echo $! >> pids); echo $$ >> pids; echo; exec sleep 600"
    child = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE)
    child.stdout.readline()
    return child
"""
HANGS = """
from waiting import is_gone, wait_until

@pytest.fixture
def never_ends():
    yield
    time.sleep(600)

@pytest.mark.timeout(1, func_only=True)
def test_waits(child):
    with child:
        child.stdout.read()

def test_killed_at_once():
    wait_until(lambda: all(map(is_gone, map(int, open("pids")))))

@pytest.mark.timeout(1)
def test_fails_first(never_ends):
    assert False

def test_later(child): pass
"""
HANGS_NATIVELY = """
@pytest.mark.timeout(1, func_only=True)
def test_deadlocks(child):
    libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)  # which keeps the GIL
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)

def test_later(): pass
"""
INTERRUPTS = """
@pytest.mark.timeout(60)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["int", "term"])
def test_stops(number):
    with subprocess.Popen(["sleep", "600"]) as child:
        child.send_signal(number)
    assert child.returncode == -number
"""
SKIPS = """
@pytest.fixture
def absent():
    pytest.skip("no tool")

def test_listed(): pytest.skip("needs root, as this does")
def test_called(): pytest.skip("no tool")
def test_fixture(absent): pass
def test_imported(): pytest.importorskip("absent_package")
@pytest.mark.skipif(True, reason="no tool")
def test_marked(): pass
@pytest.mark.xfail(run=False)
def test_excused(): pass
"""
RUNS_UNITS = """
from runner import googletest

@pytest.mark.parametrize("name", [
    pytest.param(name, marks=pytest.mark.timeout(1 if "Hangs" in name else 60))
    for name in googletest.names("./units")
])
def test(name, tmp_path):
    googletest.run("./units", name, tmp_path)
"""


def run_pytest(kg, tests, *flags, grace_s=60, **options):
    """The exit code, and for each test, what was said of it if it did not pass."""
    kg.write("conftest.py", CONFTEST.format(grace_s))
    kg.write("test_it.py", HEAD + tests)
    plugins = ("-p", "xdist.plugin", "-p", "pytest_timeout")
    code = subprocess.call(
        [sys.executable, "-m", "pytest", *plugins, "--junitxml=out.xml", "--basetemp=tmp", *flags],
        cwd=kg.folder,
        env=kg.env | {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        **options,
    )
    said = {}
    for test in ElementTree.parse(kg.folder / "out.xml").iter("testcase"):
        words = "".join(f"{part.tag}: {part.get('message')} {part.text}\n" for part in test)
        said[test.get("name")] = said.get(test.get("name"), "") + words
    return code, said


def assert_no_child_is_left(kg, count):
    pids = [int(pid) for pid in (kg.folder / "pids").read_text().split()]
    assert len(pids) == count
    wait_until(lambda: all(map(is_gone, pids)))


def test_every_test_has_a_limit(pytestconfig):
    assert float(pytestconfig.getini("timeout")) > 0


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_hang_fails_that_test_and_kills_its_children(kg, workers):
    code, said = run_pytest(kg, HANGS, workers)
    assert (code, said["test_killed_at_once"], said["test_later"]) == (1, "", "")
    assert "Timeout" in said["test_waits"]
    assert re.search("on teardown.*Timeout", said["test_fails_first"])
    assert_no_child_is_left(kg, 4)


def test_a_hang_in_native_code_ends_its_worker_alone(kg):
    code, said = run_pytest(kg, HANGS_NATIVELY, "-n1", "--dist=worksteal", grace_s=0)
    assert (code, said["test_later"]) == (1, "")
    assert "crashed while running 'test_it.py::test_deadlocks'" in said["test_deadlocks"]
    assert_no_child_is_left(kg, 2)


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_signals_reach_children_though_pytest_was_started_deaf(kg, workers):
    def deafen():
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [number])

    assert run_pytest(kg, INTERRUPTS, workers, preexec_fn=deafen)[0] == 0


@pytest.mark.parametrize("flags", [(), ("--strict-skips", "-n1")], ids=["listed", "strict"])
def test_only_a_listed_skip_is_accepted_when_strict(kg, flags):
    kg.write("test_module.py", "import pytest\npytest.skip('no tool', allow_module_level=True)")
    code, said = run_pytest(kg, SKIPS, *flags)
    refused = {name for name, words in said.items() if "not in tests/allowed_skips" in words}
    assert len(said) == 7 and said["test_listed"].startswith("skipped")
    assert (code, refused) == ((1, set(said) - {"test_listed"}) if flags else (0, set()))


def test_each_allowed_skip_is_still_in_use():
    files = (*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("tests/**/conftest.py"))
    sources = "".join(file.read_text() for file in files if file.parent.name != "runner")
    assert [message for message in ALLOWED if f'"{message}' not in sources] == []


def test_the_same_rules_hold_for_googletest(kg):
    (kg.folder / "units").symlink_to(BUILD / "tests/runner_specimens")
    code, said = run_pytest(kg, RUNS_UNITS, "--strict-skips")
    said = {name.removeprefix("test[Unit.")[:-1]: words for name, words in said.items()}
    assert (code, said["Passes"]) == (1, "")
    assert said["Listed"].startswith("skipped: needs root")
    for name, words in [
        ("Fails", "exit status 1"),
        ("Exits", "exit status 0"),
        ("Hangs", "Timeout"),
        ("Unlisted", "allowed_skips.toml: no tool"),
        ("DISABLED_Forgotten", "allowed_skips.toml: it is disabled"),
    ]:
        assert said[name].startswith("failure") and words in said[name]
