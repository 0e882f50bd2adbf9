"""One step of RMSprop with momentum and L2 decay, which returns the new weights and both states."""

import math

import torch

CASE = {
    "params": {"n": 1500, "lr": 0.01, "alpha": 0.99, "momentum": 0.9, "eps": 1e-8, "decay": 0.01},
    "tensors": {
        "weight": {"shape": ["n"]},
        "grad": {"shape": ["n"]},
        "square": {"shape": ["n"], "fill": {"uniform": [0, 2]}},
        "velocity": {"shape": ["n"]},
        "new_weight": {"shape": ["n"], "role": "output"},
        "new_square": {"shape": ["n"], "role": "output"},
        "new_velocity": {"shape": ["n"], "role": "output"},
    },
}


def reference(weight, grad, square, velocity, lr, alpha, momentum, eps, decay):
    g = grad.float() + decay * weight.float()
    square = alpha * square.float() + (1 - alpha) * g * g
    velocity = momentum * velocity.float() + g / (square.sqrt() + eps)
    return tuple(t.to(weight.dtype) for t in (weight.float() - lr * velocity, square, velocity))


def _average(square, g, alpha):
    return square.float() * alpha + (g * math.sqrt(1 - alpha)).square()


def _store(weight, square, velocity, step, lr, momentum):
    velocity = step.add(velocity.float(), alpha=momentum)
    moved = weight.float().add(velocity, alpha=-lr)
    return tuple(t.to(weight.dtype) for t in (moved, square, velocity))


def right_reciprocal(weight, grad, square, velocity, lr, alpha, momentum, eps, decay):
    g = grad.float().add(weight.float(), alpha=decay)
    square = _average(square, g, alpha)
    return _store(weight, square, velocity, g * (square.sqrt() + eps).reciprocal(), lr, momentum)


def right_hypot(weight, grad, square, velocity, lr, alpha, momentum, eps, decay):
    g = grad.float() + decay * weight.float()
    root = torch.hypot(square.float().sqrt() * math.sqrt(alpha), g * math.sqrt(1 - alpha))
    return _store(weight, _average(square, g, alpha), velocity, g / (root + eps), lr, momentum)


def wrong_epsilon_inside_root(weight, grad, square, velocity, lr, alpha, momentum, eps, decay):
    """Adds epsilon under the root, so tiny gradients barely move (tensorflow/tensorflow#58412)."""
    g = grad.float() + decay * weight.float()
    square = _average(square, g, alpha)
    return _store(weight, square, velocity, g * torch.rsqrt(square + eps), lr, momentum)


def wrong_decoupled_decay(weight, grad, square, velocity, lr, alpha, momentum, eps, decay):
    """Decays the weights directly, so the states never see the decay (flagos-ai/FlagGems#4989)."""
    g = grad.float()
    square = _average(square, g, alpha)
    shrunk = weight.float() * (1 - lr * decay)
    results = _store(shrunk, square, velocity, g / (square.sqrt() + eps), lr, momentum)
    return tuple(t.to(weight.dtype) for t in results)
