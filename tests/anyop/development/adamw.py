"""One step of AdamW, which returns the new weights and both moments."""

import math

import torch

from anyop.marks import only

CASE = {
    "params": {
        "n": 2000,
        "lr": 0.01,
        "beta1": 0.9,
        "beta2": 0.999,
        "eps": 1e-8,
        "decay": 0.1,
        "step": 10,
    },
    "tensors": {
        "weight": {"shape": ["n"]},
        "grad": {"shape": ["n"]},
        "m": {"shape": ["n"]},
        "v": {"shape": ["n"], "fill": {"uniform": [0, 1]}},
        "new_weight": {"shape": ["n"], "role": "output"},
        "new_m": {"shape": ["n"], "role": "output"},
        "new_v": {"shape": ["n"], "role": "output"},
    },
}


def reference(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    g = grad.float()
    new_m = beta1 * m.float() + (1 - beta1) * g
    new_v = beta2 * v.float() + (1 - beta2) * g * g
    m_hat, v_hat = new_m / (1 - beta1**step), new_v / (1 - beta2**step)
    new_weight = weight.float() * (1 - lr * decay) - lr * m_hat / (v_hat.sqrt() + eps)
    return new_weight.to(weight.dtype), new_m.to(m.dtype), new_v.to(v.dtype)


def _moments(grad, m, v, beta1, beta2):
    g = grad.float()
    return (m.float() * beta1).add(g, alpha=1 - beta1), v.float() * beta2 + g * (1 - beta2) * g


def _store(weight, update, m, v, lr, decay):
    w = weight.float()
    return tuple(t.to(weight.dtype) for t in (w - lr * (update + decay * w), m, v))


def right_folded_corrections(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    m, v = _moments(grad, m, v, beta1, beta2)
    root = math.sqrt(1 - beta2**step)
    update = m * (root / (1 - beta1**step)) / (v.sqrt() + eps * root)
    return _store(weight, update, m, v, lr, decay)


def right_reciprocals(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    m, v = _moments(grad, m, v, beta1, beta2)
    inverse = (v.sqrt() * (1 - beta2**step) ** -0.5 + eps).reciprocal()
    return _store(weight, m * inverse * (1 / (1 - beta1**step)), m, v, lr, decay)


def wrong_epsilon_under_root(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    """Adds epsilon before the square root, which damps the steps of tiny gradients."""
    m, v = _moments(grad, m, v, beta1, beta2)
    update = m / (1 - beta1**step) * torch.rsqrt(v / (1 - beta2**step) + eps)
    return _store(weight, update, m, v, lr, decay)


def wrong_stale_step(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    """Corrects the second moment's bias with the previous step's count."""
    m, v = _moments(grad, m, v, beta1, beta2)
    update = m / (1 - beta1**step) / ((v / (1 - beta2 ** (step - 1))).sqrt() + eps)
    return _store(weight, update, m, v, lr, decay)


@only("f16")
def wrong_narrow_square(weight, grad, m, v, lr, beta1, beta2, eps, decay, step):
    """Squares the gradient in the tensors' dtype, which overflows f16 past 256."""
    m = beta1 * m.float() + (1 - beta1) * grad.float()
    v = beta2 * v.float() + (1 - beta2) * (grad * grad).float()
    update = m / (1 - beta1**step) / ((v / (1 - beta2**step)).sqrt() + eps)
    return _store(weight, update, m, v, lr, decay)
