"""Numbers that a kernel notes: in the report, across seeds and in diff."""

import json
import statistics

import pytest
from plugins.knobs import case
from report.made_up import diff


def noting(kg, candidate, original=1):
    outcome = kg.gate(
        case(candidate={"note": json.dumps(candidate)}, original={"note": json.dumps(original)})
    )
    assert outcome.code == 0, outcome
    return outcome


def test_each_side_has_its_own(kg):
    outcome = noting(kg, {"loss": 0.25, "launches": 3, "plan": "fused"}, original=7)
    sides = outcome.case["sides"]
    assert sides["candidate"]["metrics"] == {"fit.loss": 0.25, "fit.launches": 3}
    assert sides["original"]["metrics"] == {"fit": 7}
    assert "fit.loss" in outcome.stdout and "0.25" in outcome.stdout


def lower(value):
    return {"value": value, "better": "lower"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0.25, 0.2501, {}),
        (0.25, 0.5, {"metric_changed": False}),
        (1000, 1001, {"metric_changed": False}),
        (0.25, "nan", {"metric_changed": False}),
        ("fused", "split", {"value_changed": False}),
        (lower(0.25), lower(0.5), {"score_worse": True}),
        (lower(0.25), lower("nan"), {"score_worse": True}),
        (lower(0.25), lower(0.1), {"score_better": False}),
    ],
)
def test_diff_follows_them(kg, before, after, expected):
    outcome, changes = diff(kg, noting(kg, before).report, noting(kg, after).report)
    assert changes["case"] == {"param_changed": False, **expected}
    assert outcome.code == int(any(expected.values()))


def over_seeds(kg, shift):
    """The loss is 1, 2, 3 or 4, as the seed says, plus `shift`."""
    kg.write(
        "loss.c",
        """#include <kernelgate/kernel.h>
        #include <stdio.h>
        int train(const kg_call* call) {
          char note[99];
          double loss = call->number(call, "seed", 0) + SHIFT;
          snprintf(note, sizeof note, "{\\"value\\": %f, \\"better\\": \\"lower\\"}", loss);
          call->note(call, "loss", note);
          *(float*)call->tensor(call, "y")->data = 1;
          return 0;
        }""".replace("SHIFT", str(shift)),
    )
    return kg.gate(
        {
            "name": "train",
            "op": "custom",
            "tensors": {"y": {"shape": [1], "role": "output"}},
            "matrix": {"seed": [1, 2, 3, 4]},
            "original": "loss.c:train",
            "candidate": "loss.c:train",
        }
    )


def test_across_seeds_a_change_must_stand_out_from_their_spread(kg):
    before = over_seeds(kg, 0)
    (group,) = before.report["across_seeds"]
    assert group["id"] == "train[seed=*]"
    deviation = pytest.approx(statistics.stdev([1, 2, 3, 4]))
    assert group["candidate"]["loss"] == {
        "mean": 2.5,
        "deviation": deviation,
        "values": [1, 2, 3, 4],
    }
    assert diff(kg, before.report, over_seeds(kg, 0.5).report)[0].code == 0
    outcome, changes = diff(kg, before.report, over_seeds(kg, 5).report)
    assert (outcome.code, changes["train[seed=*] across seeds"]["score_worse"]) == (1, True)
