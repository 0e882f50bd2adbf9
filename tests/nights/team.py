"""A team's repository, with two kernels whose times the test chooses."""

import json
import subprocess
from pathlib import Path

from conftest import ROOT
from repository import Repository

# It waits on the clock, for longer on a slow runner.
SPINNING = """#include <kernelgate/kernel.h>
#include <stdlib.h>
#include "spin.h"
KG_EXPORT int run(const kg_call* call) {{
  const float* x = call->tensor(call, "x")->data;
  float* out = call->tensor(call, "out")->data;
  for (int i = 0; i < call->tensor(call, "x")->shape[0]; ++i) out[i] = {factor} * x[i];
  spin_us({cost} * (getenv("SLOW_RUNNER") ? 3 : 1));
  return 0;
}}
"""
REFERENCE = """#include <kernelgate/kernel.h>
KG_EXPORT int run(const kg_call* call) {
  const double* x = call->tensor(call, "x")->data;
  double* out = call->tensor(call, "out")->data;
  for (int i = 0; i < call->tensor(call, "x")->shape[0]; ++i) out[i] = 2 * x[i];
  return 0;
}
"""
CASES = "kernels/cases.json"


def case(name, kernel=None, n=16, **keys):
    return {
        "name": name,
        "op": "custom",
        "params": {"n": n},
        "candidate": f"{kernel or name}.c:run",
        "reference": "reference.c:run",
        "tensors": {"x": {"shape": ["n"]}, "out": {"role": "output", "shape": ["n"]}},
        "probes": False,
        **keys,
    }


class Team(Repository):
    def __init__(self, kg, *names, source=SPINNING, folder=None):
        super().__init__(kg, folder)
        self.source = source
        self.write(".gitignore", "/*\n!/kernels\n!/notes\n!/.gitignore\n")
        self.write("kernels/spin.h", (ROOT / "tests/plugins/spin.h").read_text())
        self.write("kernels/reference.c", REFERENCE)
        for name in names:
            self.edit(name, 100)
        self.set_cases(*map(case, names))

    def write(self, name, content):
        self.kg.write(self.folder / name, content)

    def edit(self, name, cost, factor=2):
        self.write(f"kernels/{name}.c", self.source.format(cost=cost, factor=factor))

    def save(self):
        """Commits, and gives the hash."""
        self.commit({"notes": self.git("rev-list", "--all", "--count")})
        return self.git("rev-parse", "HEAD")

    def change(self, name, cost, factor=2):
        self.edit(name, cost, factor)
        return self.save()

    def set_cases(self, *cases):
        self.write(CASES, list(cases))
        return self.save()

    def run(self, command, *flags, **options):
        """A slowdown of half is tolerated, so that no verdict depends on the machine."""
        flags = ("--max-slowdown", 50, *flags)
        return self.kg.gate(Path(CASES), *flags, timing=True, command=command, **options)

    def night(self, *flags, **options):
        return self.run("sweep", "--history", "nights", *flags, **options)

    def accepted(self):
        return json.loads((self.folder / f"{CASES}.accepted").read_text())["accepted"]

    def paste(self, line, folder=None):
        """Runs a bisect line, and gives the commit that it blames."""
        env = {**self.kg.env, "PATH": f"{self.kg.build}:{self.kg.env['PATH']}"}
        options = {"cwd": folder or self.folder, "env": env, "text": True, "capture_output": True}
        done = subprocess.run(["sh", "-c", line], check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        blamed = self.git("rev-parse", "refs/bisect/bad")
        self.git("bisect", "reset")
        return blamed


def baselines(outcome):
    return {one["id"]: one["baseline"].get("next") for one in outcome.report["cases"]}
