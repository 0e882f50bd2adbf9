"""Flow matching from a normal to eight Gaussians, with three ways to pair noise and data.

Training is `sample_prepare`, which reports its figures through `note`. The call draws samples, and
the gate checks that every mode gets its share of them.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from kernelgate.shipped import call_builtin
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

MODES, RADIUS, SPREAD = 8, 4.0, 0.1
ANGLES = torch.arange(MODES) * (2 * math.pi / MODES)
CENTRES = RADIUS * torch.stack((ANGLES.cos(), ANGLES.sin()), 1)
EULER_STEPS = (1, 2, 4, 8, 32)
RELATIVE_EPSILON = 0.05  # of the mean cost


def draw_data(count: int) -> Tensor:
    return CENTRES[torch.randint(MODES, (count,))] + SPREAD * torch.randn(count, 2)


def sinkhorn(x: Tensor, y: Tensor, epsilon: float) -> tuple[Tensor, float]:
    """The potential of y, and the cost."""
    f, g, cost = (np.empty(shape, np.float32) for shape in (len(x), len(y), ()))
    tensors = {"x": x.numpy(), "y": y.numpy(), "f": f, "g": g, "cost": cost}
    call_builtin("sinkhorn_streaming", tensors, epsilon=epsilon, threads=torch.get_num_threads())
    return torch.from_numpy(g), float(cost)


def pair_exactly(noise: Tensor, data: Tensor) -> Tensor:
    return data[linear_sum_assignment(torch.cdist(noise, data).square().numpy())[1]]


def pair_by_sinkhorn(noise: Tensor, data: Tensor) -> Tensor:
    """Each point of noise draws a partner from its row of the plan."""
    costs = torch.cdist(noise, data).square()
    epsilon = RELATIVE_EPSILON * float(costs.mean())
    g, _ = sinkhorn(noise, data, epsilon)
    shares = ((g - costs) / epsilon).softmax(1).cumsum(1)
    return data[torch.searchsorted(shares, torch.rand(len(noise), 1) * shares[:, -1:])[:, 0]]


PAIRINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "independent": lambda _noise, data: data,
    "exact": pair_exactly,
    "sinkhorn": pair_by_sinkhorn,
}


def make_model(width: int = 128) -> nn.Module:
    """From a position and a time to a velocity."""
    hidden = [part for n in (3, width, width) for part in (nn.Linear(n, width), nn.SiLU())]
    return nn.Sequential(*hidden, nn.Linear(width, 2))


def train(model: nn.Module, pairing: str, steps: int, batch: int) -> float:
    """Returns the mean loss of the last 50 steps."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    losses = []
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 1e-2 * (1 - step / steps)
        start = torch.randn(batch, 2)
        end = PAIRINGS[pairing](start, draw_data(batch))
        t = torch.rand(batch, 1)
        velocity = model(torch.cat((start.lerp(end, t), t), 1))
        loss = (velocity - (end - start)).square().sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return float(np.mean(losses[-50:]))


def integrate(model: nn.Module, points: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Where Euler steps take the points, and the velocities on the way."""
    velocities = []
    with torch.no_grad():
        for step in range(steps):
            t = torch.full((len(points), 1), step / steps)
            velocities.append(model(torch.cat((points, t), 1)))
            points = points + velocities[-1] / steps
    return points, torch.stack(velocities)


def evaluate(model: nn.Module, noise: Tensor) -> dict[str, float]:
    # Equal modes, or chance imbalance among them would be most of every divergence.
    data = CENTRES[torch.arange(len(noise)) % MODES] + SPREAD * torch.randn(len(noise), 2)
    epsilon = RELATIVE_EPSILON * 2 * (RADIUS**2 + 2 * SPREAD**2)  # between two draws of data
    _, within_data = sinkhorn(data, data, epsilon)

    def divergence(points: Tensor) -> float:
        _, within_points = sinkhorn(points, points, epsilon)
        return sinkhorn(points, data, epsilon)[1] - (within_points + within_data) / 2

    figures = {}
    for steps in EULER_STEPS:
        ends, velocities = integrate(model, noise, steps)
        figures[f"divergence_{steps}_steps"] = divergence(ends)
    figures["straightness"] = float((velocities - (ends - noise)).square().sum(2).mean())
    figures["divergence_floor"] = divergence(draw_data(len(data)))
    return figures


def sample_prepare(
    noise: Tensor,
    pairing: str,
    seed: int,
    steps: int,
    batch: int,
    note: Callable[[str, object], None],
) -> nn.Module:
    if pairing not in PAIRINGS:
        raise ValueError(f"expected pairing to be one of {', '.join(PAIRINGS)} but got {pairing}")
    if min(steps, batch, len(noise)) < 1:
        raise ValueError("expected steps, batch and points to be 1 or more")
    torch.set_num_threads(1)  # the batches are too small to share out
    torch.manual_seed(seed)
    model = make_model()
    started = time.perf_counter()
    with torch.enable_grad():
        loss = train(model, pairing, steps, batch)
    seconds = time.perf_counter() - started
    note("train_s", seconds)
    note("ms_per_step", 1e3 * seconds / steps)
    torch.manual_seed(2**32)  # every run is measured against the same data
    for name, value in {"loss": loss, **evaluate(model, noise)}.items():
        note(name, {"value": value, "better": "lower"})
    return model


def sample(noise: Tensor, state: nn.Module) -> Tensor:
    """The share of the samples that land within 1 of each centre."""
    ends, _ = integrate(state, noise, EULER_STEPS[-1])
    return (torch.cdist(ends, CENTRES) < 1).float().mean(0)


def equal_shares() -> Tensor:
    return torch.full((MODES,), 1 / MODES, dtype=torch.float64)
