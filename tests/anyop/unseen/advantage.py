"""Generalised advantage estimation. An episode ends at each step whose `status` is 0."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"envs": 14, "steps": 150, "gamma": 0.99, "lam": 0.95},
    "tensors": {
        "reward": {"shape": ["envs", "steps"]},
        "value": {"shape": ["envs", "steps"]},
        "last_value": {"shape": ["envs"]},
        "status": {"shape": ["envs", "steps"], "dtype": "i64", "fill": {"integers": [0, 25]}},
        "out": {"shape": ["envs", "steps"], "role": "output"},
    },
}


def reference(reward, value, last_value, status, gamma, lam):
    following, running, out = last_value.float(), 0, []
    for t in reversed(range(reward.shape[1])):
        alive, here = (status[:, t] != 0).to(following.dtype), value[:, t].float()
        delta = reward[:, t].float() + gamma * alive * following - here
        following, running = here, delta + gamma * lam * alive * running
        out.append(running)
    return torch.stack(out[::-1], 1).to(reward.dtype)


def _terms(reward, value, last_value, status, gamma, lam):
    following = torch.cat((value[:, 1:], last_value[:, None]), 1).float()
    discount = gamma * (status != 0).float()
    return (discount * following - value.float()) + reward.float(), discount * lam


def _doubling(delta, decay):
    """The reverse scan, and the product of the decays from each step to the end."""
    reach = 1
    while reach < delta.shape[1]:
        delta = delta + decay * F.pad(delta[:, reach:], (0, reach))
        decay = decay * F.pad(decay[:, reach:], (0, reach), value=1)
        reach *= 2
    return delta, decay


def _chunks(delta, decay, chain=True):
    carry, out = 0, []
    for chunk in reversed(list(zip(delta.split(64, 1), decay.split(64, 1), strict=True))):
        local, through = _doubling(*chunk)
        out.append(local + through * carry)
        carry = (out[-1] if chain else local)[:, :1]
    return torch.cat(out[::-1], 1)


def right_doubling_scan(reward, value, last_value, status, gamma, lam):
    return _doubling(*_terms(reward, value, last_value, status, gamma, lam))[0].to(reward.dtype)


def right_chunked_scan(reward, value, last_value, status, gamma, lam):
    return _chunks(*_terms(reward, value, last_value, status, gamma, lam)).to(reward.dtype)


def wrong_carry_from_one_chunk(reward, value, last_value, status, gamma, lam):
    """Passes on a chunk's own total without its carry, which cuts episodes that span a chunk."""
    delta, decay = _terms(reward, value, last_value, status, gamma, lam)
    return _chunks(delta, decay, chain=False).to(reward.dtype)


def wrong_bootstraps_after_the_end(reward, value, last_value, status, gamma, lam):
    """Adds the last value even where the rollout's final step ends an episode."""
    status = F.pad(status[:, :-1], (0, 1), value=1)
    return right_chunked_scan(reward, value, last_value, status, gamma, lam)
