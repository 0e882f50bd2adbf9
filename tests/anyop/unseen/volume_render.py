"""The colour of each ray, composited from its samples as in NeRF, with its gradients."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "mode": "forward_backward",
    "params": {"rays": 20, "samples": 56, "channels": 3, "step": 0.01},
    "tensors": {
        "density": {"shape": ["rays", "samples"], "fill": {"uniform": [0, 10]}},
        "colour": {"shape": ["rays", "samples", "channels"], "fill": {"uniform": [0, 1]}},
        "out": {"shape": ["rays", "channels"], "role": "output"},
    },
}


def reference(density, colour, step):
    depth = density.float() * step
    weight = torch.exp(-F.pad(depth[:, :-1], (1, 0)).cumsum(1)) * -torch.expm1(-depth)
    return (weight[..., None] * colour.float()).sum(1).to(density.dtype)


class _March(torch.autograd.Function):
    @staticmethod
    def forward(ctx, depth, colour, skip):
        after = torch.exp(-depth).cumprod(1)
        weight = F.pad(after[:, :-1], (1, 0), value=1) * -torch.expm1(-depth)
        ctx.save_for_backward(after, weight, colour)
        ctx.skip = skip
        return (weight[:, None] @ colour)[:, 0]

    @staticmethod
    def backward(ctx, grad):
        after, weight, colour = ctx.saved_tensors
        seen = (colour * grad[:, None]).sum(-1)
        behind = (weight * seen).flip(1).cumsum(1).flip(1)
        behind = F.pad(behind[:, ctx.skip :], (0, ctx.skip))
        return after * seen - behind, weight[..., None] * grad[:, None], None


def _over(opacity, clear, colour):
    """Composites neighbouring segments in pairs until one is left."""
    light, clear = opacity[..., None] * colour.float(), clear[..., None]
    while light.shape[1] > 1:
        even = light.shape[1] // 2 * 2
        front, back = slice(0, even, 2), slice(1, even, 2)
        light = torch.cat((light[:, front] + clear[:, front] * light[:, back], light[:, even:]), 1)
        clear = torch.cat((clear[:, front] * clear[:, back], clear[:, even:]), 1)
    return light[:, 0].to(colour.dtype)


def right_fused_backward(density, colour, step):
    return _March.apply(density.float() * step, colour.float(), 1).to(density.dtype)


def right_pairwise_over(density, colour, step):
    depth = density.float() * step
    return _over(-torch.expm1(-depth), torch.exp(-depth), colour)


def wrong_sample_hides_itself(density, colour, step):
    """Backward counts each sample among those behind it: an inclusive sum for an exclusive one."""
    return _March.apply(density.float() * step, colour.float(), 0).to(density.dtype)


@only("bf16", "f16")
def wrong_opacity_cancels(density, colour, step):
    """Takes 1 - exp(-depth) in the input's dtype, so thin samples lose most of their opacity."""
    clear = torch.exp(-density * step)
    return _over((1 - clear).float(), clear.float(), colour)
