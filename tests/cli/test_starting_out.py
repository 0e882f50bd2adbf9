"""`init` and `ops`, which a new user meets first."""

import pytest


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_the_starter_passes_and_fails_once_broken_as_it_suggests(kg, language):
    assert kg.run("init", "my kernel", "--language", language).code == 0
    cases = kg.folder / "my kernel/cases.json"
    passed = kg.gate(cases, timing=True)
    assert passed.code == 0, passed
    assert not passed.kinds("warning")

    kernel = cases.with_name(f"kernel.{language}")
    kernel.write_text(kernel.read_text().replace("t < k;", "t < k - 1;"))
    failed = kg.gate(cases)
    assert (failed.code, failed.kinds()) == (1, {"mismatch"}), failed


def test_init_writes_nothing_where_it_would_overwrite(kg):
    kernel = kg.write("kernel.c", "mine")
    refused = kg.run("init")
    assert refused.code == 2
    assert "kernel.c exists" in refused.stderr
    assert list(kg.folder.iterdir()) == [kernel]
    assert kernel.read_text() == "mine"


def test_init_lists_the_languages_it_has(kg):
    refused = kg.run("init", "--language", "../include")
    assert refused.code == 2
    assert "c, cpp" in refused.stderr


def test_ops_shows_params_defaults_and_tensors(kg):
    everything = kg.run("ops")
    attention = kg.run("ops", "attention")
    assert (everything.code, attention.code) == (0, 0)
    assert attention.stdout in everything.stdout
    assert "\nmatmul:" in everything.stdout
    lines = {" ".join(line.split()) for line in attention.stdout.splitlines()}
    assert lines >= {
        "param heads required",
        "param kv_heads default heads",
        "input k [batch, kv_heads, kv_len, head_dim]",
        "input kv_lens [batch] i32, if the param ragged asks for it",
    }
    assert '"attention"' in kg.run("ops", "atention").stderr
