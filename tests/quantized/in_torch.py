"""PyTorch references for the zoo."""

import torch


def product(a, b):
    return torch.mm(a, b)


def identity(x):
    return torch.clone(x)
