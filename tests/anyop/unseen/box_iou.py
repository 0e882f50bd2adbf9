"""The intersection over union of every pair of boxes, given as centres and sizes in pixels."""

import torch

from anyop.marks import only

CASE = {
    "params": {"boxes": 45, "anchors": 70, "axes": 2},
    "tensors": {
        "centre": {"shape": ["boxes", "axes"], "fill": {"uniform": [0, 512]}},
        "size": {"shape": ["boxes", "axes"], "fill": {"uniform": [8, 224]}},
        "anchor_centre": {"shape": ["anchors", "axes"], "fill": {"uniform": [0, 512]}},
        "anchor_size": {"shape": ["anchors", "axes"], "fill": {"uniform": [8, 224]}},
        "out": {"shape": ["boxes", "anchors"], "role": "output"},
    },
}


def reference(centre, size, anchor_centre, anchor_size):
    c, s = centre.float()[:, None], size.float()[:, None]
    d, t = anchor_centre.float(), anchor_size.float()
    sides = torch.minimum(c + s / 2, d + t / 2) - torch.maximum(c - s / 2, d - t / 2)
    shared = sides.clamp_min(0).prod(-1)
    return (shared / (s.prod(-1) + t.prod(-1) - shared)).to(centre.dtype)


def _sides(centre, size, anchor_centre, anchor_size):
    """The overlap along each axis, which is negative where there is a gap."""
    s, t = size.float()[:, None], anchor_size.float()
    apart = (centre.float()[:, None] - anchor_centre.float()).abs()
    return torch.minimum(0.5 * (s + t) - apart, torch.minimum(s, t))


def _areas(size, anchor_size):
    return size.prod(-1)[:, None] + anchor_size.prod(-1)


def right_centre_distance(centre, size, anchor_centre, anchor_size):
    shared = _sides(centre, size, anchor_centre, anchor_size).clamp_min(0).prod(-1)
    return (shared / (_areas(size.float(), anchor_size.float()) - shared)).to(centre.dtype)


def right_in_anchor_units(centre, size, anchor_centre, anchor_size):
    unit = anchor_size.float().reciprocal()
    c = (centre.float()[:, None] - anchor_centre.float()) * unit
    s = size.float()[:, None] * unit
    shared = ((c + s / 2).clamp_max(0.5) - (c - s / 2).clamp_min(-0.5)).clamp_min(0).prod(-1)
    return (shared / (s.prod(-1) + (1 - shared))).to(centre.dtype)


def wrong_inclusive_overlap(centre, size, anchor_centre, anchor_size):
    """Adds the legacy extra pixel to the overlap's sides but not to the boxes' own."""
    shared = (_sides(centre, size, anchor_centre, anchor_size) + 1).clamp_min(0).prod(-1)
    return (shared / (_areas(size.float(), anchor_size.float()) - shared)).to(centre.dtype)


@only("f16")
def wrong_areas_overflow(centre, size, anchor_centre, anchor_size):
    """Adds the two areas in f16, which overflows for two large boxes and gives an IoU of 0."""
    shared = _sides(centre, size, anchor_centre, anchor_size).clamp_min(0).prod(-1)
    return (shared / (_areas(size, anchor_size).float() - shared)).to(centre.dtype)
