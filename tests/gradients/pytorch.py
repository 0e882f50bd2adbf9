"""PyTorch's kernel for whichever op the param `of` names, so that one worker serves them all."""

import inspect

from kernelgate import torch_kernels
from torch.nn.attention import SDPBackend, sdpa_kernel


def kernel(of, math=False, **case):
    function = getattr(torch_kernels, of)
    arguments = {name: case[name] for name in inspect.signature(function).parameters}
    if not math:
        return function(**arguments)
    with sdpa_kernel(SDPBackend.MATH):
        return function(**arguments)
