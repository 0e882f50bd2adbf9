"""A capture loses nothing, and never disturbs the program that it runs in."""

import hashlib
import json
import signal
import stat
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import kernelgate
import numpy as np
import pytest

X = np.arange(8, dtype=np.float32)
PROGRAM = """import os, resource, signal, sys
import kernelgate, numpy as np
def twice(x): return x + x
def thrice(x): return x * 3
x = np.arange(8, dtype=np.float32)
if __name__ == "__main__":
"""


def twice(x):
    return x + x


def start(kg, body, *arguments):
    kg.write("program.py", PROGRAM + "".join(f"    {line}\n" for line in body.splitlines()))
    return launch(kg, *arguments)


def launch(kg, *arguments):
    env = {**kg.env, "PYTHONPATH": str(kg.root / "src/python")}
    return subprocess.Popen([sys.executable, "program.py", *arguments], cwd=kg.folder, env=env)


def read(kg, name):
    return json.loads((kg.folder / "calls" / name).read_text())


def check_agreement(kg, count):
    """The manifest, the case file and the tensors tell of the same calls."""
    manifest = read(kg, "manifest.json")
    files = sorted((kg.folder / "calls").glob("*.safetensors"))
    listing = "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in files)
    assert manifest["manifest_sha256"] == hashlib.sha256(listing.encode()).hexdigest()
    assert [case["name"] for case in read(kg, "cases.json")["cases"]] == [f.stem for f in files]
    assert len(files) == count
    assert not list((kg.folder / "calls").glob("*.tmp"))
    return manifest


def statuses(kg):
    report = kg.gate(kg.folder / "calls/saved.json").report
    return [case["status"] for case in report["cases"]]


def capture_one(kg, **options):
    capture = kernelgate.capture(kg.folder / "calls", twice, limit=1, **options)
    assert (capture(X) == 2 * X).all()
    return capture


def test_processes_share_a_folder(kg):
    body = """candidate = thrice if sys.argv[1] == "0" else twice
f = kernelgate.capture("calls", twice, candidate=candidate, limit=20)
for i in range(20): f(x + i)"""
    ranks = [start(kg, body, "0"), *(launch(kg, rank) for rank in "123")]
    assert [rank.wait() for rank in ranks] == [0] * 4
    check_agreement(kg, 80)
    assert statuses(kg).count("failed") == 20
    replayed = kg.gate(kg.folder / "calls/cases.json").report["cases"]
    assert [case["status"] for case in replayed] == statuses(kg)


def test_a_forked_child_adds_its_own_calls_alone(kg):
    body = """f = kernelgate.capture("calls", twice, limit=400)
for i in range(300): f(x + i)
child = os.fork()
f(x - 1 if child else x - 2)
if child: os.wait()"""
    assert start(kg, body).wait() == 0
    calls = check_agreement(kg, 302)["calls"]
    assert len({call["sha256"] for call in calls}) == 302


def test_a_forked_child_has_a_limit_of_its_own(kg):
    body = """f = kernelgate.capture("calls", twice, limit=1)
f(x)
if os.fork(): os.wait()
f(x + 1)"""
    assert start(kg, body).wait() == 0
    check_agreement(kg, 2)


def test_a_terminated_program_leaves_its_calls_beside_the_earlier_ones(kg):
    capture_one(kg, candidate=twice)
    body = """f = kernelgate.capture("calls", twice, candidate=thrice)
f(x)
os.kill(os.getpid(), signal.SIGTERM)"""
    assert start(kg, body).wait() == -signal.SIGTERM
    check_agreement(kg, 2)
    assert statuses(kg) == ["passed", "failed"]


@pytest.mark.parametrize("limit", [100, 30])
def test_calls_from_threads_at_once_are_all_saved(kg, limit):
    together = threading.Barrier(4, timeout=60)

    def overlapping(x):
        together.wait()
        return x + x

    capture = kernelgate.capture(kg.folder / "calls", overlapping, limit=limit)
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(capture, [X] * 100))) == 100
    assert capture.count == limit
    assert check_agreement(kg, limit)["skipped"] == {}


@pytest.mark.parametrize("text", ['{"cases": [{"name": "call_0000"}]}', "// mine\n[]", "[1]", ""])
def test_files_of_the_users_own_are_left_alone(kg, text):
    theirs = [kg.write(f"calls/{name}.json", text) for name in ("cases", "saved", "manifest")]
    theirs.append(kg.write("calls/call_0000.safetensors", text))
    for _ in range(2):
        with pytest.warns(UserWarning, match="the cases are in cases_2.json"):
            capture = capture_one(kg, candidate=twice)
    assert [file.read_text() for file in theirs] == [text] * 4
    outcome = kg.gate(capture.case_file)
    assert (outcome.code, len(outcome.report["cases"])) == (0, 2), outcome


def test_edits_to_a_captured_file_stay(kg):
    capture_one(kg)
    edited = read(kg, "cases.json")
    edited["defaults"]["candidate"] = "mine.c:twice"
    kg.write("calls/cases.json", edited).chmod(0o600)
    file = capture_one(kg).case_file
    listed = json.loads(kg.run("list", file, "--expand").stdout)
    assert ["mine.c:twice" in json.dumps(case) for case in listed] == [True, True]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_one_captures_settings_do_not_reach_anothers_calls(kg):
    for settings in {"tolerance": {"atol": 100}}, {}, {"tolerance": {"atol": 100}}:
        capture_one(kg, candidate=lambda x: x * 3, settings=settings)
    assert statuses(kg) == ["passed", "failed", "passed"]


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: "text", "a str"),
        (lambda x: sys.exit("no GPU"), "no GPU"),
    ],
)
def test_a_candidate_that_raises_fails_its_case(kg, candidate, words):
    with pytest.warns(UserWarning, match=f"the candidate failed in 1, with .*{words}"):
        capture_one(kg, candidate=candidate)
    outcome = kg.gate(kg.folder / "calls/saved.json")
    assert outcome.code == 1 and words in outcome.stdout, outcome


def test_a_failed_write_is_counted_and_the_program_goes_on(kg):
    body = """resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
f = kernelgate.capture("calls", twice)
for size in 8, 10000, 9: assert f(np.ones(size)).sum() == 2 * size"""
    assert start(kg, body).wait() == 0
    assert check_agreement(kg, 2)["skipped"] == {"OSError: File too large": 1}


def test_a_folder_that_cannot_be_made_raises_nothing_even_as_a_warning(kg, capsys):
    kg.write("calls", "a file")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with kernelgate.capture(kg.folder / "calls", twice) as capture:
            assert (capture(X) == 2 * X).all()
    assert "captured 0 calls" in capsys.readouterr().err


def test_only_the_functions_own_exception_reaches_the_program(kg):
    def picky(x):
        return x + x if x[0] == 0 else 1 // 0

    capture = kernelgate.capture(kg.folder / "calls", picky, limit=1, when=lambda x: x[7] > 0)
    assert len(capture(X[:2])) == 2
    with pytest.raises(ZeroDivisionError):
        capture(X + 1)
    with pytest.warns(UserWarning, match="1 skipped, as IndexError.*1 skipped, as the function"):
        capture(X)
    assert sum(check_agreement(kg, 1)["skipped"].values()) == 2
