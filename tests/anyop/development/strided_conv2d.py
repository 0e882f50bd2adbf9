"""A 3 by 3 convolution with stride 2 and one cell of zero padding."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"batch": 2, "channels": 8, "filters": 12, "size": 14},
    "tensors": {
        "x": {"shape": ["batch", "channels", "size", "size"]},
        "weight": {"shape": ["filters", "channels", 3, 3]},
        "out": {"shape": ["batch", "filters", "cdiv(size, 2)", "cdiv(size, 2)"], "role": "output"},
    },
}


def reference(x, weight):
    return F.conv2d(x, weight, stride=2, padding=1)


def right_im2col(x, weight):
    columns = F.unfold(x.float(), 3, padding=1, stride=2)
    out = weight.float().flatten(1) @ columns
    return out.unflatten(-1, ((x.shape[2] + 1) // 2, -1)).to(x.dtype)


def right_tap_by_tap(x, weight):
    windows = F.pad(x.float(), (1, 1, 1, 1)).unfold(2, 3, 2).unfold(3, 3, 2)
    w, out = weight.float(), 0
    for i in range(3):
        for j in range(3):
            out = out + torch.einsum("bchw,fc->bfhw", windows[..., i, j], w[..., i, j])
    return out.to(x.dtype).contiguous()


def wrong_one_sided_padding(x, weight):
    """Puts all the padding after the image, which shifts every window."""
    return F.conv2d(F.pad(x.float(), (0, 2, 0, 2)), weight.float(), stride=2).to(x.dtype)


@only("f32", "bf16")
def wrong_f16_operands(x, weight):
    """Casts the operands to f16, which costs f32 its precision and bf16 its range."""
    return F.conv2d(x.half().float(), weight.half().float(), stride=2, padding=1).to(x.dtype)
