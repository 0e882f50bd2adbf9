"""One explicit step of heat diffusion on an insulated grid. The conductivity of a face is the
harmonic mean of its two cells'."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"height": 43, "width": 61, "dt": 0.1},
    "tensors": {
        "u": {"shape": ["height", "width"]},
        "k": {"shape": ["height", "width"], "fill": {"uniform": [0.1, 2]}},
        "out": {"shape": ["height", "width"], "role": "output"},
    },
}


def reference(u, k, dt):
    z, c = u.float(), k.float()
    down = 2 * c[1:] * c[:-1] / (c[1:] + c[:-1]) * z.diff(dim=0)
    across = 2 * c[:, 1:] * c[:, :-1] / (c[:, 1:] + c[:, :-1]) * z.diff(dim=1)
    change = F.pad(down, (0, 0, 1, 1)).diff(dim=0) + F.pad(across, (1, 1)).diff(dim=1)
    return (z + dt * change).to(u.dtype)


def _five_point(z, c, dt, mode="replicate"):
    padded, resistance = (F.pad(t[None], (1, 1, 1, 1), mode)[0] for t in (z, 1 / c))
    change = 0
    for i, j in ((0, 1), (1, 0), (1, 2), (2, 1)):
        near = slice(i, i + z.shape[0]), slice(j, j + z.shape[1])
        change = change + (padded[near] - z) / (resistance[near] + resistance[1:-1, 1:-1])
    return z + 2 * dt * change


def right_ghost_cells(u, k, dt):
    return _five_point(u.float(), k.float(), dt).to(u.dtype)


def right_face_list(u, k, dt):
    cell = torch.arange(u.numel()).view(u.shape)
    a = torch.cat((cell[:, :-1].flatten(), cell[:-1].flatten()))
    b = torch.cat((cell[:, 1:].flatten(), cell[1:].flatten()))
    z, c = u.float().flatten(), k.float().flatten()
    flow = (z[b] - z[a]) * (2 * dt * c[a]) * (c[b] / (c[a] + c[b]))
    change = torch.zeros_like(z).index_add(0, a, flow).index_add(0, b, -flow)
    return (z + change).view(u.shape).to(u.dtype)


def wrong_mirrors_about_the_cell(u, k, dt):
    """Mirrors the ghost cells about the edge cell, not the edge face, so heat crosses the wall."""
    return _five_point(u.float(), k.float(), dt, "reflect").to(u.dtype)


def wrong_halo_already_updated(u, k, dt):
    """Updates bands of 32 rows in place, so a band's upper halo is already a step ahead."""
    z = u.float().clone()
    for top in range(0, len(z), 32):
        z[top : top + 32] = _five_point(z, k.float(), dt)[top : top + 32]
    return z.to(u.dtype)
