"""Sequences of the op `custom`."""

import copy
import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from sequence.recurrences import DECAY_CASE

KERNELS = Path(__file__).with_name("recurrences.py")
EXAMPLE = Path(__file__).parents[2] / "cases/examples/kv_cache"


def recurrence(function="decay", params=None, **others):
    return {
        **copy.deepcopy(DECAY_CASE),
        "reference": f"{KERNELS}:decay",
        "candidate": {"kernel": f"{KERNELS}:{function}", "params": params or {}},
        **others,
    }


def kv_cache(kg, right="", wrong="", **changes):
    shutil.copytree(EXAMPLE, kg.folder, dirs_exist_ok=True)
    kg.write("online.c", (EXAMPLE / "online.c").read_text().replace(right, wrong))
    return {**json.loads(re.sub("//.*", "", (EXAMPLE / "cases.json").read_text())), **changes}


def test_state_may_be_written_or_returned(kg):
    outcome = kg.gate(recurrence("functional", original=f"{KERNELS}:decay", bitwise=True))
    assert outcome.code == 0, outcome
    assert outcome.case["findings"] == []
    assert outcome.case["sequence"] == {"steps": 12, "steps_checked": 12}
    assert set(outcome.report["pass_counts"].values()) == {1}


@pytest.mark.parametrize("judged_by", [{}, {"reference": None, "original": f"{KERNELS}:decay"}])
def test_the_first_wrong_step_and_layer_are_named(kg, judged_by):
    outcome = kg.gate(recurrence(params={"fault": "forgets", "at": 7}, **judged_by), timing=True)
    assert outcome.kinds() == {"mismatch"}, outcome
    where = {"step": 7, "stage": "steps", "position": 7, "layer": 1, "output": "h"}
    assert outcome.case["sequence"] == {"steps": 12, "steps_checked": 7, "divergence": where}
    assert "timing" not in outcome.case


def test_private_state_must_start_afresh(kg):
    outcome = kg.gate(recurrence("private"))
    assert outcome.kinds() == {"nondeterministic"}, outcome


def test_with_nothing_to_compare_it_is_skipped(kg):
    assert kg.gate(recurrence(reference=None)).code == 3


def test_any_step_may_refuse(kg):
    outcome = kg.gate(recurrence(params={"fault": "refuses", "at": 9}, expect="error"))
    assert outcome.code == 0, outcome
    assert "step 9" in outcome.case["sides"]["candidate"]["refusal"]


@pytest.mark.parametrize(
    ("right", "wrong", "kind", "step", "position", "output"),
    [
        ("at + 1, dim", "at + (at != 64), dim", "mismatch", 2, 64, "out"),
        ("memcpy(values +", "if (at != 73) memcpy(values +", "mismatch", 6, 73, "v_cache"),
        (
            "return KG_OK",
            'if (position == 75) floats(call, "out")[-1] = 0; return 0',
            "out_of_bounds",
            8,
            75,
            "out",
        ),
    ],
)
def test_faults_in_a_kv_cache(kg, right, wrong, kind, step, position, output):
    outcome = kg.gate(kv_cache(kg, right, wrong, original=None))
    assert outcome.kinds() == {kind}, outcome
    where = outcome.case["sequence"]["divergence"]
    assert (where["step"], where["position"], where["output"]) == (step, position, output)


def test_slots_beyond_the_step_are_scratch(kg):
    pads = "if (at + 1 < length) keys[(length - 1) * dim] = at; memcpy(values +"
    outcome = kg.gate(kv_cache(kg, "memcpy(values +", pads, original=None))
    assert outcome.code == 0, outcome


def test_a_chunk_is_tuned_against_an_original_with_its_own(kg):
    original = {"kernel": "online.c:append_and_attend", "params": {"chunk": 5}}
    case = kv_cache(
        kg, reference=None, original=original, tune={"chunk": [16, 70]}, tune_by="prefill"
    )
    jsonschema.validate(case, json.loads((kg.root / "reports/case.schema.json").read_text()))
    outcome = kg.gate(case, "--max-slowdown", "900", command="tune", timing=True)
    assert outcome.code == 0, outcome
    assert [result["sequence"]["steps"] for result in outcome.report["cases"]] == [15, 11]
    assert list(outcome.report["cases"][0]["timing"]["phases"]) == ["prefill", "decode", "total"]
    assert kg.run("verify", "report.json").code == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sequence": {"step": 3}}, 'did you mean "steps"'),
        ({"sequence": {}}, 'either "steps" or "stages"'),
        ({"sequence": {"steps": 0}}, "from 1 to"),
        ({"sequence": {"steps": "n"}}, 'unknown param "n"'),
        ({"sequence": {"steps": 2, "fresh": "gate"}}, "not constant"),
        ({"sequence": {"stages": [{"name": "total", "length": 1}]}}, '"total" is taken'),
        ({"params": {"position": 3}}, 'sets "position"'),
        (
            {"tensors": {"h": {"shape": [2], "role": "inout", "axes": ["a", "b"]}}},
            "one name for each",
        ),
    ],
)
def test_bad_sequences_name_their_cause(kg, changes, cause):
    outcome = kg.gate(recurrence(**changes))
    assert outcome.code == 2, outcome
    assert "cases.json:1:" in outcome.stderr
    assert cause in outcome.stderr


def test_the_memory_limit_holds_at_every_step(kg):
    assert kg.gate(recurrence("hungry")).code == 0
    outcome = kg.gate(recurrence("hungry"), "--memory-limit", "50M")
    assert (outcome.code, outcome.kinds()) == (1, {"out_of_memory"}), outcome


@pytest.mark.parametrize("truth", ["reference", "original"])
def test_each_step_is_canonicalized(kg, truth):
    case = {
        "op": "custom",
        truth: f"{KERNELS}:top_four",
        "candidate": f"{KERNELS}:top_four_unordered",
        "sequence": {"steps": 6, "fresh": ["x"]},
        "tensors": {"x": {"shape": [8]}, "best": {"shape": [4], "role": "inout"}},
    }
    assert kg.gate(case).code == 1
    case["canonicalize"] = f"{KERNELS}:in_order"
    outcome = kg.gate(case, "--save", "saved", "--max-slowdown", "1000", timing=True)
    assert outcome.code == 0 and "timing" in outcome.case, outcome
    assert kg.run("verify", "report.json").code == 0
    wrong = kg.gate(case | {"params": {"forgets_at": 4}})
    assert (wrong.code, wrong.case["sequence"]["divergence"]["step"]) == (1, 4), wrong


def test_resuming_notices_that_the_saved_folder_has_gone(kg):
    command = ("sweep", kg.write("cases.json", recurrence()), "--no-timing", "--save", "saved")
    assert kg.run(*command, "-o", "report.json").code == 0
    assert "1 of 1 cases are done" in kg.run(*command, "-o", "report.json", "--resume").stderr
    shutil.rmtree(kg.folder / "saved")
    assert "0 of 1 cases are done" in kg.run(*command, "-o", "report.json", "--resume").stderr
    assert len(list(kg.folder.glob("saved/*"))) == 1
    assert kg.run("verify", "report.json").code == 0


def test_exploring_skips_a_sequence_of_no_steps_and_saves_only_the_declared_case(kg):
    case = {
        "op": "custom",
        "params": {"n": 5},
        "reference": f"{KERNELS}:running_sum",
        "candidate": f"{KERNELS}:running_sum",
        "sequence": {"steps": "n"},
        "tensors": {"x": {"shape": ["n", 4]}, "total": {"shape": [4], "role": "inout"}},
    }
    plain = kg.gate(case, "--save", "saved")
    outcome = kg.gate(case, "--explore", "--save", "saved")
    assert outcome.code == 0 and outcome.case["neighbours_explored"] > 10, outcome
    assert [file.name for file in kg.folder.glob("saved/*")] == [plain.case["saved"]["file"]]
    assert kg.run("verify", "report.json").code == 0
