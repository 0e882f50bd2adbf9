"""The tests' month with real work, a creep of 1.5% a night and the default tolerance."""

import tempfile
from pathlib import Path

from bench.common import show
from conftest import Kernelgate
from nights.month import Month

# A chain of multiplications, whose time is in proportion to its length.
WORKING = """#include <kernelgate/kernel.h>
#include <stdlib.h>
KG_EXPORT int run(const kg_call* call) {{
  const float* x = call->tensor(call, "x")->data;
  float* out = call->tensor(call, "out")->data;
  for (int i = 0; i < call->tensor(call, "x")->shape[0]; ++i) out[i] = {factor} * x[i];
  const long steps = 1000 * {cost} * (getenv("SLOW_RUNNER") ? 3 : 1);
  unsigned long state = 1;
  for (long step = 0; step < steps; ++step) {{
    state = state * 6364136223846793005ul + 1;
    __asm__ volatile("" : "+r"(state));
  }}
  return 0;
}}
"""
MONTHS = 5


def play():
    with tempfile.TemporaryDirectory() as folder:
        kg = Kernelgate(Path(folder), Path(folder, "xdg"))
        month = Month(kg, WORKING, creep=1.015, creeping_nights=11, step=1.2, tolerated=2).play()
        step = next(night for night in month.nights if night.event == "step")
        is_blamed = month.team.paste(step.report["cases"][0]["bisect"]) == month.culprit
        return month, is_blamed


def main():
    played = [play() for _ in range(MONTHS)]
    runs = [run for month, _ in played for run in month.nights + month.gates]
    decided = [run for run in runs if run.expected is not None]
    wrong = [run.event for run in decided if run.code != run.expected]
    right = f"{len(decided) - len(wrong)} of {len(decided)} {wrong or ''}".strip()
    show("nights and gates with the right colour", right, "all", not wrong)
    creeps = [[run.code for run in month.nights if run.event == "creep"] for month, _ in played]
    firsts = [codes.index(1) + 1 if 1 in codes else 99 for codes in creeps]
    show("the creep's first red night", firsts, "the second or third", set(firsts) <= {2, 3})
    blamed = sum(is_blamed for _, is_blamed in played)
    show("bisect blames the right commit", f"{blamed} of {MONTHS}", "all", blamed == MONTHS)
