"""PyTorch references, and right and faulty kernels for them."""

import inspect

import torch
import torch.nn.functional as F


def call(function, **given):
    """Stands for them all, since each kernel that fails starts a Python of its own."""
    target = globals()[function]
    return target(**{name: given[name] for name in inspect.signature(target).parameters})


def mean_in_f32(x):
    return x.float().mean(-1).to(x.dtype)


def mean_in_f64(x):
    return x.double().mean(-1).to(x.dtype)


def softmax(x):
    return x.float().softmax(-1).to(x.dtype)


def softmax_by_logarithm(x):
    return (x - x.logsumexp(-1, keepdim=True)).exp()


def softmax_without_max(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def softmax_through_numpy(x):
    return torch.from_numpy(x.softmax(-1).numpy())


def softmax_in_f32_alone(x):
    assert x.dtype == torch.float32
    return softmax(x)


def softmax_as_stored(x):
    return x.softmax(-1)


def softmax_with_a_fifth_of_its_gradient(x):
    return softmax(0.8 * x.detach() + 0.2 * x)


def exp(x):
    return x.exp()


def exp_flushed_early(x):
    return torch.where(x < -60, 0, x.exp())


def guarded_ratio(x):
    return x / (x.abs() + torch.finfo(x.dtype).eps)


def guarded_ratio_in_f64(x):
    return (x.double() / (x.double().abs() + 2.0**-23)).float()


def attend(x):
    return F.scaled_dot_product_attention(x[None, None], x[None, None], x[None, None])[0, 0]


def attend_by_hand(x):
    return (x @ x.T / x.shape[1] ** 0.5).softmax(-1) @ x


def attend_in_f32(x):
    return attend_by_hand(x.float()).to(x.dtype)


def attend_by_logarithm(x):
    return softmax_by_logarithm(x @ x.T / x.shape[1] ** 0.5) @ x


def blur(x):
    taps = torch.linspace(1, 0.1, x.shape[1], dtype=x.dtype)
    return F.conv1d(F.pad(x, (len(taps) - 1, 0))[:, None], taps.flip(0)[None, None])[:, 0]


def blur_by_fft(x):
    taps, n = torch.linspace(1, 0.1, x.shape[1]), 2 * x.shape[1]
    return torch.fft.irfft(torch.fft.rfft(x, n) * torch.fft.rfft(taps, n), n)[:, : x.shape[1]]


def codes(x):
    return (x * 0.3).clamp(-448, 448).to(torch.float8_e4m3fn)


def codes_by_division(x):
    return (x / (1 / 0.3)).clamp(-448, 448).to(torch.float8_e4m3fn)


def codes_with_one_off(x):
    out = codes(x)
    out.view(torch.uint8)[3, 5] ^= 1
    return out


def loss(x, ids):
    return F.cross_entropy(x, ids, ignore_index=-100, reduction="none")


def loss_of_every_row(x, ids):
    return F.cross_entropy(x, ids.clamp(min=0), reduction="none")


def step(x):
    return (x > 0.75).to(x.dtype)


def step_inclusive(x):
    return (x >= 0.75).to(x.dtype)


def thirds(x):
    return (x / 3).round()


def thirds_by_reciprocal(x):
    return (x * torch.tensor(1 / 3).nextafter(torch.tensor(1.0))).round()


def thirds_half_way(x):
    return (thirds(x) + thirds_by_reciprocal(x)) / 2


def picked(x, ids):
    return torch.where(ids == -1, 0, x.gather(1, ids.clamp(min=0)[:, None])[:, 0])


def picked_ignoring_the_sentinel(x, ids):
    return x.gather(1, ids.clamp(min=0)[:, None])[:, 0]


def leaky(x, h, position):
    h.copy_(x if position == 0 else 0.9 * h.float() + x.float())


def leaky_by_lerp(x, h, position):
    h.copy_(x if position == 0 else torch.lerp(x * 10, h, 0.9))


def leaky_in_f16(x, h, position):
    h.copy_(x if position == 0 else 0.9 * h.half().float() + x)
