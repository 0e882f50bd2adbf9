"""The rotation matrix of each quaternion (w, x, y, z) of any non-zero length, with its gradient."""

import torch

CASE = {
    "mode": "forward_backward",
    "params": {"count": 300, "parts": 4, "axes": 3},
    "tensors": {
        "q": {"shape": ["count", "parts"]},
        "out": {"shape": ["count", "axes", "axes"], "role": "output"},
    },
}


def reference(q):
    w, x, y, z = q.float().unbind(-1)
    s = 2 / (w * w + x * x + y * y + z * z)
    rows = (
        (1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)),
        (s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)),
        (s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)),
    )
    return torch.stack([torch.stack(row, -1) for row in rows], 1).to(q.dtype)


def _rotate_basis(unit):
    w, v = unit[:, None, :1], unit[:, None, 1:]
    basis = torch.eye(3, dtype=unit.dtype)[None]
    turn = 2 * torch.linalg.cross(v, basis)
    return (basis + w * turn + torch.linalg.cross(v, turn)).mT.contiguous()


def right_rotates_the_basis(q):
    p = q.float()
    return _rotate_basis(p / torch.linalg.vector_norm(p, dim=-1, keepdim=True)).to(q.dtype)


def right_homogeneous(q):
    p = q.float()
    w, v = p[:, :1, None], p[:, 1:, None]
    basis = torch.eye(3, dtype=p.dtype)[None]
    real, imaginary = w * w, v.mT @ v
    skew = torch.linalg.cross(basis, v.mT)
    return (((real - imaginary) * basis + 2 * (v * v.mT + w * skew)) / (real + imaginary)).to(
        q.dtype
    )


def wrong_gradient_not_projected(q):
    """Backward treats the length as a constant, so the gradient keeps a part along q."""
    p = q.float()
    return _rotate_basis(p / p.detach().norm(dim=-1, keepdim=True)).to(q.dtype)


def wrong_epsilon_under_the_root(q):
    """Adds 1e-6 to the squared length, so a short quaternion gives a matrix that is no rotation."""
    p = q.float()
    return _rotate_basis(p * torch.rsqrt(p.square().sum(-1, keepdim=True) + 1e-6)).to(q.dtype)
