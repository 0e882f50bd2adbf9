"""Prints gpu-check's rows for kernelgate.check. It takes the package's folder and a device."""

import json
import sys

import torch
import triton
import triton.language as tl


@triton.jit
def doubling(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, mask=at < count), mask=at < count)


def doubled(x, beyond=0):
    out = torch.empty_like(x)
    doubling[(triton.cdiv(x.numel(), 128),)](x, out, x.numel() + beyond, BLOCK=128)
    return out


def rows(device):
    import kernelgate

    torch.manual_seed(0)
    x = torch.randn(5, 100, device=device)
    layers = [torch.nn.Linear(100, 8, device=device) for _ in range(2)]
    checks = {
        "a Triton kernel": (kernelgate.check(doubled, lambda x: 2 * x, x), None),
        "a stray write": (
            kernelgate.check(lambda x: doubled(x, 1), lambda x: 2 * x, x),
            "out_of_bounds",
        ),
        "a module's gradients": (kernelgate.check(*layers, x, backward=True), None),
    }
    for name, (result, fault) in checks.items():
        kinds = [finding.kind for finding in result.findings]
        ran_on = result.report["cases"][0]["device"]
        good = (fault in kinds if fault else result.passed) and ran_on == str(x.device)
        yield name, good, f"{', '.join(kinds) or result.report['status']}, on {ran_on}"


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    print(json.dumps(list(rows(sys.argv[2]))))
