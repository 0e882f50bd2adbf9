"""`kernelgate debug` on the simulated card."""

import pytest


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_the_call_is_made_again_on_the_card(kg, norm_case, is_exclusive):
    env = {"KERNELGATE_SIM_EXCLUSIVE": str(kg.folder / "lock")} if is_exclusive else {}
    cases = kg.write("cases.json", norm_case("clears_workspace", probes=False))
    outcome = kg.run("debug", cases, "--device", "cuda", env=env)
    assert outcome.code == 0 and "the call has returned" in outcome.stderr, outcome
