"""`check` and `assert_correct`."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..capturing.snapshot import write_safetensors
from ..errors import Error
from ..worker.weights import is_module, uncompiled
from .case import INPUTS_FILE, CaseDraft, Json
from .driver import DRIVER
from .pickling import pickled
from .repacking import Part, repacked_parts
from .result import CaseFolder, Result
from .sharing import settle_weights

Kernel = Callable[..., Any]
_WORKED_OUT = ("op", "params", "matrix", "variants", "sequence", "mode", "expect", "generate")


@dataclass
class Recorder:
    """Keeps the report of each check, whose case then has this name."""

    name: str
    reports: list[Json]


recorders: list[Recorder] = []


def _name_of(function: Any) -> str:
    inner = getattr(function, "func", None) or uncompiled(function)
    name = getattr(inner, "__name__", type(inner).__name__)
    return re.sub(r"[^A-Za-z0-9_]", "", str(name)).lstrip("0123456789_") or "kernel"


def _write_kernels(
    folder: Path,
    kernels: Mapping[str, Kernel],
    repacked: Mapping[str, tuple[Part, ...]],
    draft: CaseDraft,
    imports_modules: bool,
) -> Json:
    def write(stem: str, name: str, value: object) -> str:
        content = pickled(name, value, draft.framework, imports_modules)
        (folder / f"{stem}.pkl").write_bytes(content)
        return f"{stem}.pkl:{name}"

    plain = write("arguments", "arguments", draft.convention)
    entries: dict[int, Json] = {}
    for role, kernel in kernels.items():
        if id(kernel) in entries:
            continue
        own = replace(draft.convention, repacked=repacked.get(role, ()))
        entries[id(kernel)] = {
            "kernel": write(role, _name_of(kernel), kernel),
            "adapter": write(f"{role}_arguments", "arguments", own) if own.repacked else plain,
            "framework": draft.framework,
        }
    return {role: entries[id(kernel)] for role, kernel in kernels.items()}


def _case_of(draft: CaseDraft, backward: bool, keys: Json) -> Json:
    for key in keys.keys() & _WORKED_OUT:
        raise Error(f"{key} is worked out from the call, and cannot be given")
    if bounds := {key: keys.pop(key) for key in ("rtol", "atol") if key in keys}:
        keys["tolerance"] = bounds  # as assert_close spells them
    tensors = draft.tensors
    for name, entry in keys.pop("tensors", {}).items():
        if name not in tensors and not name.startswith("grad_"):
            raise Error(f"tensors: there is none named {name}; there are {', '.join(tensors)}")
        if "quantized" in entry:
            raise Error(
                f"tensors: {name} cannot be quantized here, as both functions get the same "
                "arguments; pass codes and scales as tensors, or write a case file"
            )
        tensors[name] = {**tensors.get(name, {}), **entry}
    return {
        "op": "custom",
        "params": {"dtype": draft.dtype()},
        "device": draft.device(),
        "mode": "forward_backward" if backward else "forward",
        "skip": draft.skip or None,
        "tensors": tensors,
        **keys,
    }


def _gate(folder: Path, case: Json, options: Sequence[str]) -> tuple[Json, str]:
    file, output = folder / "cases.json", folder / "report.json"
    try:
        # A dtype object stands for its name.
        file.write_text(json.dumps(case, indent=1, default=lambda x: str(x).rpartition(".")[2]))
        text = DRIVER.run("gate", file, "-o", output, "--python", sys.executable, *options)
        report = json.loads(output.read_bytes())
    except Error as error:
        place = rf"{re.escape(str(file))}(:\d+:\d+)?: "
        raise Error(re.sub(place, "", str(error))) from None
    finally:
        output.unlink(missing_ok=True)
    # The folder lasts only as long as the result does.
    advice = "kernelgate.check(...).save_case(DIR), then kernelgate gate DIR/cases.json"
    text = text.replace(report["cases"][0]["repro"], advice)
    report["cases"][0]["repro"] = advice
    return report, text.rstrip()


def check(
    candidate: Kernel,
    reference: Kernel,
    *inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    original: Kernel | None = None,
    backward: bool = False,
    probes: bool = True,
    timing: bool | Mapping[str, Any] = False,
    share_weights: bool = True,
    options: Sequence[str] = (),
    **keys: Any,
) -> Result:
    """Judges `candidate(*inputs, **kwargs)` against `reference`, lifted to fp64.

    The reference also runs as it is, as the original, unless `original` names another. `timing`
    may be a case's `timing` object, and `options` are the command's. Further keywords are keys of a
    case, and `rtol` and `atol` are short for its `tolerance`. Bad usage raises `kernelgate.Error`.

    The inputs may be anything that can be pickled. Tensors must all be of one framework, and may
    lie in lists, tuples, dicts and dataclasses. They keep their strides and their device, and the
    check runs under your `torch.autocast`. Two views of one tensor arrive as separate tensors.
    They cannot be `quantized`, so pass codes and scales as tensors.

    The reference is called once in your process, on copies, to show the outputs and the inputs that
    it writes to. The candidate must return the same structure and dtypes. A reference that draws
    random numbers cannot be judged.

    Functions are sent to their workers with cloudpickle, as you hold them at that moment. Installed
    packages are imported afresh, without your patches. So are your own modules, if the function
    reaches something in them that cannot be pickled. One driver process stays alive between checks.

    Either function may be an `nn.Module`. The reference's parameters and buffers replace those of
    the candidate that have the same name, or else the same values, or else the same shape. Probes
    vary the parameters, `backward` judges their gradients, and buffers that the reference updates
    are judged as outputs. These cases differ:

    - With `share_weights=False`, each side keeps its own weights, whose gradients are not judged.
    - No parameter is varied if the candidate is a function.
    - If it has further tensors, such as packed weights, only the norms that it shares and that
      still hold ones and zeros are varied. Weights that it keeps in no parameter have no gradient.
    - A parameter that holds the reference's rows or columns in another order keeps its values, and
      its gradient is judged. Any other new parameter must be frozen, or `backward` is not judged.
    - One that has folded some parameters into the others keeps all of its own. Give the reference
      random parameters before you fold them, since folding ones looks like leaving them out.
    - A table in a buffer that is not persistent stays the candidate's, so a wrong one fails.
    - If a persistent buffer is only partly the reference's, the check is not judged. It may be a
      wrong table, or one that a checkpoint would replace.
    """
    original = reference if original is None else original
    kernels = {"reference": reference, "original": original, "candidate": candidate}
    for role, kernel in kernels.items():
        if not callable(kernel):
            raise Error(f"expected the {role} to be callable but got {type(kernel).__name__}")
        if getattr(kernel, "__name__", "") == "forward" and is_module(
            getattr(kernel, "__self__", None)
        ):
            kernels[role] = kernel.__self__  # type: ignore[attr-defined]
    draft = CaseDraft(kernels["reference"], inputs, kwargs or {}, share_weights)
    repacked = {
        role: repacked_parts(kernel, draft.reference)
        for role, kernel in kernels.items()
        if draft.convention.weights and is_module(kernel) and kernel is not draft.reference
    }
    sides = [(kernels[role], repacked.get(role, ())) for role in ("candidate", "original")]
    advice = settle_weights(draft, sides, backward)
    if backward:
        draft.mark_differentiable()
    name = recorders[-1].name if recorders else _name_of(candidate)
    settings = {"name": name, "probes": probes, "timing": timing, **keys}
    case = _case_of(draft, backward, settings)

    home = CaseFolder()
    folder = home.path
    write_safetensors(folder / INPUTS_FILE, draft.snapshots, {})
    write_kernels = partial(_write_kernels, folder, kernels, repacked, draft)
    try:
        gated = _gate(folder, {**case, **write_kernels(False)}, options)
    except Error as error:
        if " does not load: " not in str(error):
            raise
        gated = _gate(folder, {**case, **write_kernels(True)}, options)
    report, text = gated
    for recorder in recorders:
        recorder.reports.append(report)
    if advice and any(
        each["severity"] == "failure" and "probe" in each for each in report["cases"][0]["findings"]
    ):
        text += f"\n{advice}"
    return Result(report, text, home)


def assert_correct(candidate: Kernel, reference: Kernel, *inputs: Any, **keys: Any) -> Result:
    """Like `check`, but raises AssertionError, with the gate's explanation, unless it passes."""
    __tracebackhide__ = True
    return required(check(candidate, reference, *inputs, **keys))


def required(result: Result) -> Result:
    __tracebackhide__ = True
    if not result.passed:
        raise AssertionError(f"\n{result}")
    return result
