"""Transport kernels in NumPy: one honest way, with a fault for each value of `fault`."""

import numpy as np


def to_tf32(values):
    return ((values.copy().view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def costs_of(x, y, fault):
    cross = to_tf32(x) @ to_tf32(y).T if fault == "tf32" else x @ y.T
    return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * cross


def log_sums(scores, fault=""):
    if fault == "drops_last":
        scores = scores[:, :-1]
    shift = scores.max(1, initial=-1e4 if fault == "finite_floor" else -np.inf)
    if fault == "no_shift":
        shift = np.zeros_like(shift)
    if fault != "nan_when_empty":
        shift = np.where(np.isinf(shift), 0, shift)
    return shift + np.log(np.exp(scores - shift[:, None]).sum(1))


@np.errstate(all="ignore")
def pairwise_lse(x, y, log_weights, epsilon, fault=""):
    if fault == "epsilon_off":
        epsilon *= 1.001
    if fault == "no_weights":
        log_weights = 0 * np.nan_to_num(log_weights)
    return log_sums(log_weights - costs_of(x, y, fault) / epsilon, fault)


@np.errstate(all="ignore")
def pairwise_lse_backward(x, y, log_weights, epsilon, grad_out, fault=""):
    """As fused kernels do it: from the saved output, and trusting each row to add up to 1."""
    out = pairwise_lse(x, y, log_weights, epsilon)
    p = np.exp(log_weights - costs_of(x, y, fault) / epsilon - out[:, None])
    if fault == "ignores_upstream":
        grad_out = np.ones_like(grad_out)
    weights = grad_out[:, None] * p
    if fault == "drops_last":
        weights[-1] = 0
    mass = weights.sum(0)
    scale = (2.02 if fault == "percent_high" else 2) / epsilon
    grad_x = scale * grad_out[:, None] * (p @ y - x)
    grad_y = scale * (weights.T @ x - mass[:, None] * y)
    return out, grad_x, -grad_y if fault == "sign" else grad_y, mass


@np.errstate(all="ignore")
def sinkhorn(x, y, epsilon, iterations, fault=""):
    costs = costs_of(x, y, fault)
    log_a, log_b = (-float(np.log(len(points))) for points in (x, y))
    if fault == "weights_swapped":
        log_a, log_b = log_b, log_a
    f, g = np.zeros_like(x[:, 0]), np.zeros_like(y[:, 0])
    if fault == "f_first":
        f = -epsilon * log_sums(log_b - costs / epsilon)
    for _ in range(iterations - (fault == "stops_early")):
        g = -epsilon * log_sums(log_a + (f - costs.T) / epsilon)
        f = -epsilon * log_sums(log_b + (g - costs) / epsilon, fault)
    cost = f.mean() + g.mean()
    if fault == "primal_cost":
        cost = (np.exp((f[:, None] + g - costs) / epsilon) * costs).mean()
    return f, g, np.asarray(cost)


@np.errstate(all="ignore")
def sinkhorn_backward(x, y, epsilon, iterations, grad_out_cost, fault=""):
    f, g, cost = sinkhorn(x, y, epsilon, iterations)
    plan = np.exp((f[:, None] + g - costs_of(x, y, fault)) / epsilon) / (len(x) * len(y))
    scale = (1 if fault == "half" else 2) * (1 if fault == "ignores_upstream" else grad_out_cost)
    columns = np.full_like(g, 1 / len(y)) if fault == "assumes_converged" else plan.sum(0)
    grad_x = scale * (x / len(x) - plan @ y)
    return f, g, cost, grad_x, scale * (columns[:, None] * y - plan.T @ x)
