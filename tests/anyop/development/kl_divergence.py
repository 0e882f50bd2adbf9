"""The sum of p * (log p - log q) over each row, where 0 log 0 is 0."""

import math

import torch
import torch.nn.functional as F

CASE = {
    "params": {"rows": 16, "cols": 200},
    "tensors": {
        "log_q": {"shape": ["rows", "cols"], "fill": {"uniform": [-8, 0]}},
        "p": {"shape": ["rows", "cols"], "fill": {"uniform": [0, 1]}},
        "out": {"shape": ["rows"], "role": "output"},
    },
}


def reference(log_q, p):
    return F.kl_div(log_q, p, reduction="none").sum(-1)


def right_two_sums(log_q, p):
    w = p.float()
    return (torch.xlogy(w, w).sum(-1) - (w * log_q.float()).sum(-1)).to(p.dtype)


def right_log2(log_q, p):
    w = p.float()
    log_p = torch.where(w == 0, 1, w).log2() * math.log(2)
    return (w * (log_p - log_q.float())).flip(-1).sum(-1).to(p.dtype)


def wrong_log_of_zero(log_q, p):
    """Multiplies zero by its log, which gives NaN."""
    w = p.float()
    return (w * (w.log() - log_q.float())).sum(-1).to(p.dtype)


def wrong_swallowed_nan(log_q, p):
    """Clears every NaN term to handle 0 log 0, and so hides a NaN in the inputs."""
    w = p.float()
    return (w * (w.log() - log_q.float())).nansum(-1).to(p.dtype)


def wrong_log_base(log_q, p):
    """Takes log2 of p and never converts it to a natural log."""
    w = p.float()
    return (w * (torch.where(w == 0, 1, w).log2() - log_q.float())).sum(-1).to(p.dtype)
