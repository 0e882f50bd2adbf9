"""The values of a case's `env` reach its kernels, and nothing that is written."""

import json
from pathlib import Path

import pytest
from doubling import c_source, case, record

TOKEN = "made-up-token-0123456789"
OLD = Path(__file__).parents[1] / "formats/v1/budgets"
FORMATS = [word for name in ("html", "junit", "markdown", "csv") for word in (f"--{name}", name)]
GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary"}
KERNELS = """import os
def wrong(x):
    return x * len(os.environ["HF_TOKEN"])
def tells(x):
    raise OSError("no access with " + os.environ["HF_TOKEN"])
def twice(x):
    return x + x
"""


def with_token(kernel, token=TOKEN, **keys):
    return {"kernel": kernel, "env": {"HF_TOKEN": token}, **keys}


def assert_nothing_holds_it(kg, outcome):
    assert TOKEN not in outcome.stdout + outcome.stderr
    for file in kg.folder.rglob("*"):
        if file.is_file() and file.name != "cases.json":
            assert TOKEN.encode() not in file.read_bytes(), file


@pytest.mark.parametrize(
    ("kernel", "code"),
    [
        (with_token("k.py:wrong"), 1),
        (with_token("k.py:tells"), 1),
        (with_token("k.py:twice", build="echo $HF_TOKEN; false"), 2),
        (with_token("fails.py:twice"), 2),
    ],
    ids=["wrong", "exception", "build", "import"],
)
def test_no_output_holds_a_value(kg, kernel, code):
    kg.write("k.py", KERNELS)
    kg.write("fails.py", "import os\nraise OSError(os.environ['HF_TOKEN'])")
    suite = case(kernel, reference="k.py:twice")
    outcome = kg.gate(suite, "--explore", "--save", "saved", *FORMATS, env=GITHUB)
    assert outcome.code == code and "HF_TOKEN" in outcome.stdout + outcome.stderr, outcome
    assert_nothing_holds_it(kg, outcome)


def test_a_changed_value_shows(kg):
    kg.write("k.c", c_source())
    runs = [kg.gate(case(with_token("k.c:twice", t), original="k.c:twice")) for t in "aab"]
    first, same, other = (record(run)["env"]["HF_TOKEN"] for run in runs)
    assert first == same != other
    assert runs[1].case["case_sha256"] != runs[2].case["case_sha256"]


def test_a_shrunk_case_takes_the_value_from_the_environment(kg):
    kg.write("k.py", KERNELS)
    outcome = kg.gate(case(with_token("k.py:wrong"), reference="k.py:twice"), "--explore")
    shrunk = kg.write("shrunk.json", outcome.case["findings"][0]["case_file"])
    unset = kg.gate(shrunk)
    assert unset.code == 2 and "env.HF_TOKEN" in unset.stderr
    assert kg.gate(shrunk, env={"HF_TOKEN": TOKEN}).kinds() == {"mismatch"}


@pytest.mark.parametrize(
    "command",
    [
        ["show", OLD / "env.report.json"],
        ["show", OLD / "unfinished.json.journal"],
        ["merge", OLD / "shard1.report.json", OLD / "shard2.report.json"],
        ["diff", OLD / "shard1.report.json", OLD / "env.report.json"],
        ["verify", OLD / "env.report.json"],
    ],
    ids=["show", "journal", "merge", "diff", "verify"],
)
def test_old_files_do_not_pass_values_on(kg, command):
    assert TOKEN in command[-1].read_text()
    outcome = kg.run(*command, "-o", "out.json", *FORMATS, env=GITHUB)
    assert outcome.code in (0, 1), outcome
    assert_nothing_holds_it(kg, outcome)


def test_an_old_report_still_verifies_once_it_is_rewritten_or_shows_its_edits(kg):
    kg.run("show", OLD / "env.report.json", "-o", "new.json")
    assert kg.run("verify", "new.json", "--saved", OLD / "saved").code == 0
    report = json.loads((OLD / "env.report.json").read_text())
    report["cases"][0]["definition"]["candidate"]["env"]["HF_TOKEN"] += "x"
    outcome = kg.run("verify", kg.write("cases.json", report), "--saved", OLD / "saved")
    assert outcome.code == 1 and "HF_TOKEN" in outcome.stdout
    assert_nothing_holds_it(kg, outcome)


@pytest.mark.parametrize(
    ("value", "use"),
    [
        ("BEGIN\nMADEUP1234567\nEND", "{}[token]"),
        ("Bearer tok_MADEUP_8f3a91\n", "{}[token.split()[1]]"),
        ("tok_MADEUP_" + "8f3a91" * 50, "int(token)"),
        ("tok_MADEUP_8f3a91", "note(token, 1)"),
    ],
    ids=["escaped", "split", "cut short", "a note's name"],
)
def test_a_value_is_hidden_in_the_forms_that_code_gives_it(kg, value, use):
    kg.write("right.py", "def twice(x): return x + x")
    body = f"token = os.environ['TOKEN']; {use}; return x + x"
    kg.write("k.py", f"import os\ndef twice(x, note): {body}")
    kernel = {"kernel": "k.py:twice", "env": {"TOKEN": value}}
    written = json.dumps(kg.gate(case(kernel, original="right.py:twice")).report)
    assert "${TOKEN}" in written and "MADEUP" not in written
