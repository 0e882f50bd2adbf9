#include "oracle/dependence.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "ops/custom.hpp"
#include "oracle/spread.hpp"

namespace kg {
namespace {

int64_t largest_input(const Tensors& inputs) {
  int64_t largest = 0;
  for (const auto& entry : inputs) largest = std::max(largest, entry.second.count());
  return largest;
}

// One weight or scale feeds many elements, and would pass for many terms.
bool is_moved(const Tensor& input, const Tensors& inputs) {
  return input.dtype() == DType::f64 && 16 * input.count() >= largest_input(inputs);
}

// Multiplies each element of the chosen f64 inputs by the factor for its place.
Tensors multiplied(Tensors inputs, const std::function<bool(const Tensor&)>& is_chosen,
                   const std::function<double(size_t place)>& factor) {
  for (auto& [name, tensor] : inputs) {
    if (tensor.dtype() != DType::f64 || !is_chosen(tensor)) continue;
    std::vector<double> values = tensor.values();
    for (size_t i = 0; i < values.size(); ++i) values[i] *= factor(i);
    tensor = Tensor::from_values(DType::f64, tensor.shape(), values);
  }
  return inputs;
}

}  // namespace

// Of each output's elements, when this share of the inputs does. Empty if that cannot be told.
std::map<std::string, double> Dependence::shares_that_move(double share) const {
  Random random(0);
  const Tensors moved = multiplied(
      inputs_, [&](const Tensor& input) { return is_moved(input, inputs_); },
      [&](size_t) { return random.uniform() < share ? 1 - 0x1p-7 : 1; });
  std::map<std::string, double> shares;
  for (const auto& [name, after] : attempt_(moved)) {
    const std::vector<double> was = truth_.at(name).values();
    const std::vector<double> now = after.values();
    double changed = 0;
    double live = 0;
    for (size_t i = 0; i < now.size(); ++i) {
      changed += std::abs(now[i] - was[i]) > 0 ? 1 : 0;
      live += std::abs(was[i]) > 0 ? 1 : 0;
    }
    shares[name] = live > 0 ? changed / live : 1;
  }
  return shares;
}

// Whether some element moves with each of two halves of the places in the largest inputs.
bool Dependence::mixes_places() const {
  std::array<Tensors, 2> results;
  for (const uint64_t half : {0, 1}) {
    results.at(half) = attempt_(multiplied(
        inputs_, [&](const Tensor& input) { return input.count() == largest_input(inputs_); },
        [&](size_t place) { return mix(place) % 2 == half ? 1 - 0x1p-7 : 1; }));
    if (results.at(half).empty()) return false;
  }
  for (const TensorSpec& spec : problem_.tensors) {
    if (!spec.is_written()) continue;
    const std::vector<double> was = truth_.at(spec.name).values();
    const std::vector<double> first = results[0].at(spec.name).values();
    const std::vector<double> second = results[1].at(spec.name).values();
    for (size_t i = 0; i < was.size(); ++i) {
      if (std::abs(first[i] - was[i]) > 0 && std::abs(second[i] - was[i]) > 0) return true;
    }
  }
  return false;
}

bool Dependence::is_elementwise() const {
  const std::vector<TensorSpec>& tensors = problem_.tensors;
  const auto is_whole = [&](const TensorSpec& spec) {
    return !spec.is_written() || truth_.at(spec.name).count() >= largest_input(inputs_);
  };
  if (!std::ranges::all_of(tensors, is_whole)) return false;
  const std::map<std::string, double> shares = shares_that_move(1.0 / 8);
  // Each element then hangs on one element of each input, and not on its neighbours too.
  const auto inputs = std::ranges::count_if(
      inputs_, [&](const auto& input) { return is_moved(input.second, inputs_); });
  const double most = 1 - std::pow(7.0 / 8, static_cast<double>(inputs) + 0.7);
  const auto moves_little = [&](const TensorSpec& spec) {
    return !spec.is_written() || shares.at(spec.name) < most;
  };
  // Where few elements are live, as in a sparsemax, the shares alone would be left to chance.
  return !shares.empty() && std::ranges::all_of(tensors, moves_little) && !mixes_places();
}

// Halves a path through the inputs, keeping the part where the output changes most. What is left of
// a smooth change is then next to nothing.
bool Dependence::finds_a_jump(const std::string& output) const {
  const auto truth_at = [&](double way) {
    Random random(0);
    return attempt_(multiplied(
        inputs_, [](const Tensor&) { return true; },
        [&](size_t) { return 1 - way * random.uniform(); }));
  };
  const auto change = [&](const Tensors& from, const Tensors& to) {
    const std::vector<double> was = from.at(output).values();
    const std::vector<double> now = to.at(output).values();
    const double typical = typical_size(was);
    double most = 0;
    for (size_t i = 0; i < was.size(); ++i)
      most = std::fmax(most, std::abs(now[i] - was[i]) / (typical + std::abs(was[i])));
    return most;
  };
  std::array ways{0.0, 0.5};
  std::array ends{truth_, truth_at(ways[1])};
  for (int halving = 0; halving < 16; ++halving) {
    const double way = (ways[0] + ways[1]) / 2;
    Tensors middle = truth_at(way);
    if (middle.empty() || ends[1].empty()) return true;
    const size_t dropped = change(ends[0], middle) > change(middle, ends[1]) ? 1 : 0;
    ways.at(dropped) = way;
    ends.at(dropped) = std::move(middle);
  }
  return change(ends[0], ends[1]) > 0x1p-9;
}

bool Dependence::has_jumps(const std::string& output) {
  if (!has_jumps_.contains(output))
    has_jumps_[output] = !is_floating(problem_.tensor(output).layout.dtype) || finds_a_jump(output);
  return has_jumps_.at(output);
}

double Dependence::terms_in(const TensorSpec& output) {
  // An element of n terms keeps still with a chance of exp(-n share).
  for (int round = 1; terms_.empty() || round > 1; ++round) {
    const double share = std::pow(8.0, -round);
    const std::map<std::string, double> shares = shares_that_move(share);
    bool goes_on = false;
    for (const TensorSpec& spec : problem_.tensors) {
      if (!spec.is_written()) continue;
      const double most = most_terms(problem_, spec);
      double& terms = terms_[spec.name];
      // Among a few elements, or with integers for terms, chance would decide.
      const bool is_told =
          !shares.empty() && spec.layout.count() >= 32 && (shares.at(spec.name) > 0 || round > 1);
      const double moved = is_told ? std::min(shares.at(spec.name), 0.95) : 0;
      terms = is_told ? std::clamp(-2 * std::log1p(-moved) / share, terms, most) : most;
      goes_on = goes_on || (moved > 0.4 && terms < most);
    }
    if (!goes_on) break;
  }
  return std::max(1.0, terms_.at(output.name));
}

}  // namespace kg
