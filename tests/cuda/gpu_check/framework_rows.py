"""Rows for Python kernels."""

from machine import HERE, KERNELS, judge_all, summary

TORCH = KERNELS / "torch_ops.py"
JAX = KERNELS / "jax_ops.py"
BRIEFLY = ("--time-budget", "1", "--max-slowdown", "1000000")


def softmax_case(symbol, source=TORCH, **more):
    return {
        "name": symbol,
        "op": "softmax",
        "params": {"rows": 256, "cols": 1000, "dtype": "f16"},
        "original": f"{TORCH}:torch_softmax",
        "candidate": f"{source}:{symbol}",
        **more,
    }


def custom_case(symbol, reference, tensors, **more):
    kernels = {"reference": f"{TORCH}:{reference}", "candidate": f"{TORCH}:{symbol}"}
    return {"name": symbol, "op": "custom", "tensors": tensors, "timing": False} | kernels | more


def fp8_tensors(depth, out):
    return {
        "a": {"shape": [64, depth], "dtype": "f8e4m3"},
        "b": {"shape": [depth, 64], "dtype": "f8e4m3", "order": [1, 0]},
        "out": {"shape": [64, 64], "dtype": out, "role": "output"},
    }


def pytorch(machine):
    machine.need("torch", "triton")
    backward = {"mode": "forward_backward"}
    fp8 = fp8_tensors(depth=128, out="bf16")
    state = {"x": {"shape": [64]}, "h": {"shape": [4, 64], "role": "inout"}}
    steps = {"sequence": {"steps": 10, "fresh": ["x"]}, "timing": True}
    wanted = [
        (softmax_case("exp_over_sum"), []),
        (softmax_case("on_a_side_stream"), ["untimed_work"]),
        (softmax_case("exp_over_sum", name="autograd", **backward), []),
        (softmax_case("detached_sum", **backward), ["mismatch"]),
        (softmax_case("numpy_softmax"), []),
        (custom_case("fp8_matmul", "wide_matmul", fp8), []),
        (custom_case("fp8_matmul_scaled_wrongly", "wide_matmul", fp8), ["mismatch"]),
        (custom_case("leaky_sum", "leaky_sum", state, **steps), []),
        (custom_case("forgetful_sum", "leaky_sum", state, **steps), ["mismatch"]),
    ]
    yield from judge_all(machine, "pytorch", wanted, *BRIEFLY)


def tensor_cores(machine):
    """Holds the card's own fp8 sums to the model of them, at a depth where they lose digits."""
    machine.need("torch", "triton")
    accumulators = {
        "fast_fp8_matmul": "fp8_tensor_core",
        "promoted_fp8_matmul": {"type": "fp8_tensor_core", "promote_every": 128},
    }
    tensors = fp8_tensors(depth=8192, out="f32")
    wanted = [
        (custom_case(symbol, "wide_matmul", tensors, accumulate=accumulate), [])
        for symbol, accumulate in accumulators.items()
    ]
    yield from judge_all(machine, "tensor_cores", wanted)


def triton(machine):
    machine.need("torch", "triton")
    for case in machine.gate("triton", softmax_case("triton_softmax"), *BRIEFLY, device=""):
        good = (case["status"], case["device"]) == ("passed", "cuda")
        yield "finds the card by itself", good, f"{summary(case)}, on {case['device']}"


def python_api(machine):
    machine.need("torch", "triton", "cloudpickle")
    package = HERE / "lib/kernelgate/python"
    yield from machine.python(KERNELS / "checks.py", package, machine.device)


def jax(machine):
    machine.need("jax", "torch", "triton")
    wanted = [
        (softmax_case("jitted_softmax", JAX), []),
        (softmax_case("jitted_softmax", JAX, name="vjp", mode="forward_backward"), []),
        (softmax_case("over_columns", JAX), ["mismatch"]),
    ]
    yield from judge_all(machine, "jax", wanted, *BRIEFLY)


def one_worker(machine):
    """What a card in exclusive-process mode gets, without any change to the card's mode."""
    machine.need("torch", "triton")
    wanted = [
        (machine.rmsnorm("forks_and_joins"), []),
        (machine.rmsnorm("illegal_address"), ["out_of_bounds"]),
        (softmax_case("triton_softmax", original="builtin:softmax_simple"), []),
        (softmax_case("exp_over_sum"), []),
    ]
    env = {"KERNELGATE_ONE_WORKER": "1"}
    yield from judge_all(machine, "one_worker", wanted, *BRIEFLY, env=env)


def large(machine):
    machine.need("torch", "triton")
    shape = {"shape": ["rows", "cols"], "dtype": "f32"}
    tensors = {"x": shape, "out": shape | {"role": "output"}}
    more = {"params": {"rows": 65536, "cols": 4096}, "original": f"{TORCH}:torch_softmax"}
    case = custom_case("triton_softmax", "torch_softmax", tensors, timing=True, **more)
    for result in machine.gate("large", case, "--max-slowdown", "900"):
        seen = f"{summary(result)}, in {result['wall_ms'] / 1e3:.0f} s"
        yield "2 GiB of tensors", result["status"] == "passed", seen
