"""The tuned builtins against PyTorch's CPU kernels, in one process and in alternation."""

import ctypes as c
import statistics
import time

import torch
from bench.common import BUILD

TARGET = 0.8
PAIRS = 15
DTYPE_CODES = {torch.float32: 2, torch.bfloat16: 4}


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


FindTensor = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_char_p)
FindNumber = c.CFUNCTYPE(c.c_double, c.c_void_p, c.c_char_p, c.c_double)
FindText = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_char_p, c.c_void_p)
Fail = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_char_p)


class Call(c.Structure):
    _fields_ = (
        ("abi_version", c.c_uint32),
        ("size", c.c_uint32),
        ("tensor", FindTensor),
        ("number", FindNumber),
        ("text", FindText),
        ("workspace", c.c_void_p),
        ("note", c.c_void_p),
        ("fail", Fail),
        ("stream", c.c_void_p),
        ("state", c.c_void_p),
        ("threads", c.c_int32),
    )


def describe(tensor):
    sizes = c.c_int64 * tensor.ndim
    return Tensor(
        data=tensor.data_ptr(),
        device=(1, 0),
        ndim=tensor.ndim,
        code=DTYPE_CODES[tensor.dtype],
        bits=8 * tensor.element_size(),
        lanes=1,
        shape=sizes(*tensor.shape),
        strides=sizes(*tensor.stride()),
    )


def bind(name, tensors, **texts):
    """A function that calls the builtin on these tensors and returns its output."""
    kernel = getattr(c.CDLL(str(BUILD / "lib/kernelgate/builtins.so")), name)
    described = {key.encode(): describe(tensor) for key, tensor in tensors.items()}
    words = {key.encode(): c.create_string_buffer(text.encode()) for key, text in texts.items()}
    call = Call(
        abi_version=1,
        size=c.sizeof(Call),
        tensor=FindTensor(lambda _, key: c.addressof(described[key]) if key in described else None),
        number=FindNumber(lambda _, key, fallback: fallback),
        text=FindText(lambda _, key, other: c.addressof(words[key]) if key in words else other),
        fail=Fail(lambda _, message: 1),
        threads=torch.get_num_threads(),
    )

    def run():
        if kernel(c.byref(call)) != 0:
            raise RuntimeError(f"{name} refused the call")
        return tensors["out"]

    return run


def attention(heads, kv_heads, q_len, kv_len, causal=False):
    q = torch.randn(1, q_len, heads, 128).transpose(1, 2)
    k, v = torch.randn(2, 1, kv_len, kv_heads, 128).transpose(2, 3)
    tensors = {"q": q, "k": k, "v": v, "out": torch.empty_like(q)}
    ours = bind("attention_flash", tensors, causal="top_left" if causal else "none")
    fused = torch.nn.functional.scaled_dot_product_attention
    return ours, lambda: fused(q, k, v, is_causal=causal, enable_gqa=heads != kv_heads)


def matmul(m, n, k, transposed=False):
    a, out = torch.randn(m, k), torch.empty(m, n)
    b = torch.randn(n, k).T if transposed else torch.randn(k, n)
    theirs = torch.empty_like(out)
    return bind("matmul_tiled", {"a": a, "b": b, "out": out}), lambda: torch.mm(a, b, out=theirs)


def milliseconds(function):
    time.sleep(0.02)  # lets PyTorch's threads stop spinning
    start = time.perf_counter()
    function()
    return 1e3 * (time.perf_counter() - start)


def compare(label, ours, theirs, target=None):
    torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-3)
    pairs = [(milliseconds(ours), milliseconds(theirs)) for _ in range(PAIRS)]
    our_ms, their_ms = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(baseline / own for own, baseline in pairs)
    goal = f"  target {target}x {'met' if ratio >= target else 'MISSED'}" if target else ""
    print(f"{label:<48}{our_ms:8.2f} ms  PyTorch {their_ms:8.2f} ms  {ratio:5.2f}x{goal}")


def main():
    torch.manual_seed(0)
    print(f"f32, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    compare("attention_flash, cross 10 x 4680 x 512", *attention(10, 10, 4680, 512), TARGET)
    compare("attention_flash, causal 8 x 2048 x 2048", *attention(8, 8, 2048, 2048, causal=True))
    compare("attention_flash, decode 32 over 8 x 1 x 4096", *attention(32, 8, 1, 4096))
    compare("matmul_tiled, 2048 x 2048 x 2048", *matmul(2048, 2048, 2048), TARGET)
    compare("matmul_tiled, 512 x 2048 x 2048, b transposed", *matmul(512, 2048, 2048, True))
    compare("matmul_tiled, 1 x 4096 x 4096, b transposed", *matmul(1, 4096, 4096, True))


if __name__ == "__main__":
    main()
