"""The files of a capture: one safetensors file a call, the case files and the manifest."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any

from .op_call import OpCall
from .snapshot import Snapshot, write_safetensors

Snapshots = dict[str, Snapshot]


def _case(name: str, file: str, call: OpCall, inputs: Snapshots, outputs: Snapshots) -> Any:
    tensors = {key: {**value.layout(), "file": f"{file}:{key}"} for key, value in inputs.items()}
    params = dict(call.params)
    if call.op == "custom":
        for key, output in outputs.items():
            if key in inputs:
                tensors[key]["role"] = "inout"
            else:
                tensors[key] = {**output.dense_layout(), "role": "output"}
    else:
        params.setdefault("dtype", next(iter(inputs.values())).dtype.name)
    return {"name": name, "op": call.op, "params": params, "tensors": tensors}


class CaptureFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.cases: list[dict[str, Any]] = []
        self.skipped: Counter[str] = Counter()
        self._calls: list[dict[str, Any]] = []
        self._saved_cases: list[dict[str, Any]] = []
        path.mkdir(parents=True, exist_ok=True)

    def add(
        self, call: OpCall, inputs: Snapshots, outputs: Snapshots, sides: dict[str, Snapshots]
    ) -> None:
        """`outputs` give the layouts; `sides` holds the outputs to keep, by who computed them."""
        name = f"call_{len(self.cases):04}"
        file = f"{name}.safetensors"
        tensors = dict(inputs)
        for side, kept in sides.items():
            tensors.update({f"{side}.{key}": value for key, value in kept.items()})
        digest = write_safetensors(self.path / file, tensors)
        records = {key: value.record() for key, value in tensors.items()}
        self._calls.append({"name": name, "file": file, "sha256": digest, "tensors": records})
        self.cases.append(_case(name, file, call, inputs, outputs))
        if sides:
            self._saved_cases.append({**self.cases[-1], **{s: f"{file}:{s}" for s in sides}})

    def write(self, function: str, kernels: dict[str, Any], settings: dict[str, Any]) -> None:
        self._write("cases.json", {"defaults": {**kernels, **settings}, "cases": self.cases})
        if self._saved_cases:
            # Stored outputs answer only the stored inputs, and take no time worth measuring.
            defaults = {**settings, "probes": False, "timing": False}
            self._write("saved.json", {"defaults": defaults, "cases": self._saved_cases})
        else:
            (self.path / "saved.json").unlink(missing_ok=True)  # an earlier capture's
        listing = "".join(f"{call['sha256']}  {call['file']}\n" for call in self._calls)
        manifest = {
            "schema": "kernelgate.capture",
            "schema_version": 1,
            "function": function,
            "manifest_sha256": hashlib.sha256(listing.encode()).hexdigest(),
            "skipped": self.skipped,
            "calls": self._calls,
        }
        self._write("manifest.json", manifest)

    def _write(self, name: str, content: object) -> None:
        temporary = self.path / f"{name}.tmp"
        temporary.write_text(json.dumps(content, indent=1) + "\n")
        temporary.replace(self.path / name)
