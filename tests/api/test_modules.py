"""kernelgate.check on PyTorch modules."""

import copy

import torch
from api.calls import case_of, failures, same_driver  # noqa: F401
from kernelgate import assert_correct, check
from torch import nn


class Dense(nn.Module):
    """nn.Linear under other names, with a cache."""

    def __init__(self, caches=False, detaches=False):
        super().__init__()
        self.w, self.b = nn.Parameter(torch.zeros(6, 16)), nn.Parameter(torch.zeros(6))
        self.caches, self.detaches, self.packed = caches, detaches, None

    def forward(self, x):
        if self.packed is None or not self.caches:
            self.packed = self.w.t().contiguous()
        return x @ self.packed + (self.b.detach() if self.detaches else self.b)


def test_weights_reach_a_module_with_other_names_and_a_cache():
    assert_correct(Dense(caches=True), nn.Linear(16, 6), torch.randn(4, 16))


def test_the_gradients_of_weights_are_judged():
    x, linear = torch.randn(4, 16), nn.Linear(16, 6)
    result = check(Dense(detaches=True), linear, x, backward=True)
    assert [finding["output"] for finding in result.findings] == ["grad_bias"]
    assert linear.weight.grad is None


def test_a_dropped_scale_shows_though_it_is_all_ones():
    bare = nn.LayerNorm(16, elementwise_affine=False)
    assert failures(check(bare, nn.LayerNorm(16), torch.randn(4, 16))) == {"mismatch"}


def test_weights_that_a_candidate_has_packed_are_not_varied():
    class Packed(nn.Module):
        def __init__(self, linear):
            super().__init__()
            self.both = torch.cat([linear.weight.detach().t(), linear.bias.detach()[None]])

        def forward(self, x):
            return x @ self.both[:-1] + self.both[-1]

    x, linear = torch.randn(4, 16), nn.Linear(16, 6)
    assert_correct(Packed(linear), linear, x)
    assert_correct(lambda x: x @ linear.weight.t() + linear.bias, linear, x, backward=True)


def test_running_statistics_are_judged_and_the_callers_stay():
    x, norm = torch.randn(8, 4), nn.BatchNorm1d(4)
    before = copy.deepcopy(norm.state_dict())
    result = check(nn.BatchNorm1d(4, momentum=0.2), norm, x)
    assert {finding["output"] for finding in result.findings} == {"running_mean", "running_var"}
    closed = check(lambda x: norm(x), lambda x: norm(x), x, probes=False)
    assert case_of(closed)["status"] == "passed"
    assert all(torch.equal(value, before[name]) for name, value in norm.state_dict().items())


def test_what_a_candidate_lacks_or_has_frozen_fails():
    x = torch.randn(8, 4)
    assert not check(nn.BatchNorm1d(4, track_running_stats=False), nn.BatchNorm1d(4), x)
    frozen = nn.Linear(4, 4)
    frozen.bias.requires_grad_(False)
    assert not check(frozen, nn.Linear(4, 4), x, backward=True)
    assert not check(nn.Linear(4, 4), nn.Linear(4, 4), x, share_weights=False)


def test_folded_and_parametrised_weights_pass():
    x, layers = torch.randn(8, 4), nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).eval()
    layers[1].running_var.fill_(4)
    folded = nn.Sequential(nn.utils.fuse_linear_bn_eval(*layers))
    assert_correct(folded, layers, x, probes=False)
    normed = [nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)) for _ in range(2)]
    assert_correct(*normed, x, probes=False)


class Table(nn.Module):
    def __init__(self, values, persistent=False):
        super().__init__()
        self.register_buffer("table", values, persistent)

    def forward(self, x):
        return x * self.table


def test_a_table_is_the_candidates_own_unless_a_checkpoint_or_chance_would_bring_it():
    x, powers = torch.randn(4), torch.arange(4.0)
    assert not check(Table(2**powers), Table(3**powers), x)
    assert check(Table(torch.randn(4)), Table(torch.randn(4)), x, probes=False)


def test_a_persistent_table_that_differs_does_not_pass_by_being_replaced():
    x, mask = torch.randn(4, 4), torch.ones(4, 4).tril()
    reference = Table(mask, True)
    for wrong in torch.ones(4, 4).tril(1), mask.T, torch.ones(4, 4):
        candidate = Table(wrong.clone(), True)
        result = check(candidate, reference, x)
        assert not result
        assert "the buffer table differs" in str(result)
    assert not check(candidate, reference, x, share_weights=False)
    candidate.load_state_dict(reference.state_dict())
    assert check(candidate, reference, x, probes=False)
    assert check(Table(torch.zeros(4, 4), True), reference, x, probes=False)


def test_autocast_goes_with_the_call():
    with torch.autocast("cpu", torch.bfloat16):
        result = assert_correct(Dense(), Dense(), torch.randn(4, 16), probes=False)
        linear = assert_correct(nn.Linear(16, 6), nn.Linear(16, 6), torch.randn(4, 16))
    assert [case_of(each)["outputs"]["out"]["dtype"] for each in (result, linear)] == [
        "f32",
        "bf16",
    ]


def test_a_compiled_module_stays_compiled():
    def doubling(graph, _inputs):
        return lambda *inputs: [2 * each for each in graph(*inputs)]

    x, in_place = torch.randn(4, 16), Dense()
    in_place.compile(backend=doubling)
    assert_correct(torch.compile(Dense(), backend="eager"), nn.Linear(16, 6), x, probes=False)
    for candidate in (in_place, torch.compile(Dense(), backend=doubling)):
        assert failures(check(candidate, nn.Linear(16, 6), x)) == {"mismatch"}


class Transposed(nn.Sequential):
    """A norm and a linear layer, with a copy of the latter's weight."""

    def __init__(self, layers, norm):
        super().__init__(*copy.deepcopy(layers))
        self.packed, self.norm = layers[1].weight.detach().t().contiguous(), norm

    def forward(self, x):
        return self.norm(self[0], x) @ self.packed + self[1].bias


def test_a_dropped_norm_shows_beside_a_packed_weight():
    x, layers = torch.randn(4, 16), nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 6))
    assert_correct(Transposed(layers, lambda norm, x: norm(x)), layers, x)
    bare = Transposed(layers, lambda _, x: nn.functional.layer_norm(x, [16]))
    assert failures(check(bare, layers, x)) == {"mismatch"}

    widened = Transposed(layers, None)
    widened.scale = scale = layers[0].weight.detach().double()
    widened.norm = lambda norm, x: nn.functional.layer_norm(x, [16], scale.float(), norm.bias)
    assert_correct(widened, layers, x)


def test_a_fold_of_ones_is_explained_and_one_of_other_values_is_judged():
    x, layers = torch.randn(4, 16), nn.Sequential(nn.LayerNorm(16, bias=False), nn.Linear(16, 6))

    def folded(scale):
        linear = copy.deepcopy(layers[1])
        linear.weight.data *= scale
        return nn.Sequential(nn.LayerNorm(16, elementwise_affine=False), linear)

    assert "Probes vary 0.weight. If the candidate has folded" in str(check(folded(1), layers, x))
    scale = layers[0].weight.data.normal_()
    assert_correct(folded(scale), layers, x)
    assert not check(folded(1), layers, x)
