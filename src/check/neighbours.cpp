#include "check/neighbours.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/logical.hpp"
#include "model/op.hpp"
#include "ops/gradients.hpp"
#include "ops/registry.hpp"
#include "suite/overrides.hpp"

namespace kg {
namespace {

// Plain kernels take some tens of milliseconds at this cost.
constexpr double affordable_cost = 1e8;

double cost_of(const Problem& problem) {
  double cost = flops_of(problem);
  for (const TensorSpec& spec : problem.tensors)
    cost += 100.0 * static_cast<double>(spec.layout.count());
  return cost;
}

std::optional<Case> with_params(const Case& one, const Params& params) {
  return Neighbour{params}.build(one);
}

// Few kernels for packed elements mean to take rows that start within a byte.
bool splits_bytes(const Case& one) {
  return std::ranges::any_of(one.problem.tensors, [](const TensorSpec& spec) {
    return is_packed(spec.layout.dtype) && !spec.layout.has_runs_of_whole_bytes();
  });
}

// A size may also change by following from another.
bool breaks_a_rule(const Case& resized, const Case& declared) {
  return std::ranges::any_of(declared.sizes, [&](const auto& rule) {
    const int64_t size = resized.problem.params.integer(rule.first);
    return size != declared.problem.params.integer(rule.first) && rule.second.raised(size) != size;
  });
}

// Where tiles and their tails go wrong: the smallest sizes, the case's own neighbours, powers of
// two and theirs, and seeded odd ones, up to about twice the case's size.
std::set<int64_t> sizes_near(int64_t size, const SizeRule& rule, Random& random) {
  const auto power =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(size, 4))));
  std::set<int64_t> sizes{0,
                          1,
                          2,
                          3,
                          size - 1,
                          size + 1,
                          power - 1,
                          power,
                          power + 1,
                          power + power / 2,
                          2 * power + 1,
                          power / 2,
                          random.below(2 * power) | 1,
                          8 * random.below(power / 4 + 1)};
  std::set<int64_t> allowed;
  // Counted in its multiples, a size has the same edge cases.
  if (const int64_t step = rule.multiple_of; step > 1)
    sizes.insert({size - step, 2 * step, 3 * step});
  if (rule.least > 0) sizes.insert(rule.raised(0) + 1);
  for (const int64_t other : sizes) allowed.insert(rule.raised(other));
  allowed.erase(size);
  return allowed;
}

// Dense in the given order, with `extra` elements after each row and `step` between elements.
Restride spread_out(const Layout& layout, const std::vector<int>& order, int64_t step,
                    int64_t extra) {
  Restride stored{Shape(layout.rank())};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    stored.strides[*axis] = step;
    step = step * std::max<int64_t>(layout.shape[*axis], 1) + extra;
  }
  return stored;
}

// Swaps an axis, counted from the innermost in memory, with the next one out.
Storage transposed(size_t depth) {
  return [depth](const Layout& layout) -> std::optional<Restride> {
    if (layout.rank() < depth + 2) return std::nullopt;
    std::vector<int> order = layout.storage_order();
    std::swap(order.rbegin()[depth], order.rbegin()[depth + 1]);
    return spread_out(layout, order, 1, 0);
  };
}

Storage spread(int64_t step, int64_t extra) {
  return
      [=](const Layout& layout) { return spread_out(layout, layout.storage_order(), step, extra); };
}

Storage broadcast(size_t axis) {
  return [axis](const Layout& layout) -> std::optional<Restride> {
    if (layout.shape[axis] < 2 || layout.strides[axis] == 0) return std::nullopt;
    Layout cut = layout;
    cut.shape[axis] = 1;
    Restride stored = spread_out(cut, layout.storage_order(), 1, 0);
    stored.strides[axis] = 0;
    return stored;
  };
}

// The op lets this tensor be smaller, and broadcasts it itself.
Storage collapsed(size_t axis) {
  return [axis](const Layout& layout) -> std::optional<Restride> {
    if (layout.shape[axis] < 2) return std::nullopt;
    Shape shape = layout.shape;
    shape[axis] = 1;
    return Restride{row_major_strides(shape), 0, shape};
  };
}

// Stretches one axis until its last index lies past `reach` elements. Only touched pages exist.
Storage sparse(size_t axis, int64_t reach) {
  return [=](const Layout& layout) -> std::optional<Restride> {
    constexpr int64_t most_pages = 20000;
    if (layout.shape[axis] < 2 || layout.shape[axis] > most_pages) return std::nullopt;
    std::vector<int> order = layout.storage_order();
    std::stable_partition(order.begin(), order.end(),
                          [&](int other) { return other == static_cast<int>(axis); });
    Restride stored = spread_out(layout, order, 1, 0);
    stored.strides[axis] += round_up(reach / (layout.shape[axis] - 1) + 1, 256);
    return stored;
  };
}

void add_storages(const Case& one, const Params& sizes, int64_t reach,
                  std::vector<Neighbour>& found) {
  for (const TensorSpec& spec : one.problem.tensors) {
    const size_t rank = spec.layout.rank();
    if (!spec.alias.empty() || rank == 0) continue;
    const auto add = [&](std::string name, Storage storage) {
      found.push_back({sizes, spec.name, std::move(name), std::move(storage)});
    };
    add("transposed", transposed(0));
    add("with its outer axes swapped", transposed(1));
    add("with padded rows", spread(1, 3));
    add("with rows padded to keep their alignment", spread(1, 64));
    add("with a gap after each element", spread(2, 0));
    add("misaligned by one element", [](const Layout& layout) {
      return Restride{layout.strides, 1};
    });
    for (size_t axis = 0; axis < rank; ++axis) {
      if (axis + 1 < rank)
        add(fmt::format("with huge strides on axis {}", axis), sparse(axis, reach));
      if (spec.is_written() || spec.generated) continue;
      add(fmt::format("broadcast along axis {}", axis), broadcast(axis));
      add(fmt::format("of length 1 on axis {}", axis), collapsed(axis));
    }
  }
}

}  // namespace

std::optional<Case> Neighbour::build(const Case& declared) const {
  try {
    Case resized = vary(declared, params);
    if (storage) {
      const std::optional<Restride> stored = storage(resized.problem.tensor(tensor).layout);
      if (!stored) return std::nullopt;
      resized = vary(declared, params, {{tensor, *stored}});
    }
    if (breaks_a_rule(resized, declared) || (splits_bytes(resized) && !splits_bytes(declared)))
      return std::nullopt;
    return resized;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string Neighbour::spelling(const Params& implied) const {
  std::vector<std::string> parts;
  for (const auto& [name, value] : params) {
    if (!implied.contains(name) || implied.at(name) != value)
      parts.push_back(fmt::format("{}={}", name, to_string(value)));
  }
  if (storage) parts.push_back(tensor + " " + storage_name);
  return join(parts, ", ");
}

Neighbour parse_neighbour(const std::string& spelling, const Case& one, int64_t reach) {
  Params params;
  std::string storage;
  for (const std::string& part : split(spelling, ',')) {
    if (const size_t equals = part.find('='); equals != part.npos) {
      params[std::string(trim(part.substr(0, equals)))] =
          infer_value(trim(part.substr(equals + 1)));
    } else {
      storage = trim(part);
    }
  }
  // A custom op takes any param, so a misspelt one would change nothing.
  for (const auto& param : params) {
    if (!is_custom(*one.problem.op) || one.problem.params.contains(param.first)) continue;
    throw Error(unknown_name("param", param.first, size_params(one)));
  }
  std::vector<Neighbour> all{{params}};
  add_storages(vary(one, params), params, reach, all);
  std::vector<std::string> names;
  for (const Neighbour& neighbour : all) {
    if (names.emplace_back(neighbour.spelling(params)) != storage) continue;
    if (!neighbour.build(one)) throw Error("the case has no such neighbour");
    return neighbour;
  }
  throw Error(unknown_name("layout", storage, names));
}

Params affordable_sizes(const Case& one) {
  std::vector<std::string> names = size_params(one);
  Params sizes;
  Problem problem = one.problem;
  while (cost_of(problem) > affordable_cost && !names.empty()) {
    // Kernels are often built for one width of 256 or less, so those shrink last, counts first.
    const auto urgency = [&](const std::string& name) {
      const int64_t size = problem.params.integer(name);
      return size > 256 ? size : size > 2 && size < 64 ? 256 : size;
    };
    const auto largest = std::ranges::max_element(names, {}, urgency);
    const int64_t size = problem.params.integer(*largest);
    // Halving in whole tiles keeps what a tiled kernel asks of its sizes.
    const int64_t half =
        one.rule_for(*largest).raised(size > 256 ? round_up(size / 2, 128) : size / 2);
    const Params halved = sizes.with({{*largest, half}});
    const auto smaller = size > 2 && half < size ? with_params(one, halved) : std::nullopt;
    if (smaller) {
      sizes = halved;
      problem = smaller->problem;
    } else {
      names.erase(largest);
    }
  }
  return sizes;
}

std::vector<Neighbour> neighbours_of(const Case& one, int64_t reach) {
  const Params sizes = affordable_sizes(one);
  const Problem base = with_params(one, sizes).value_or(one).problem;
  const Params& params = base.params;
  const std::vector<std::string> names = size_params(one);
  Random random(derive_seed(one.seed, "neighbours"));
  std::vector<Neighbour> found;
  Params at_least_two = sizes;  // a stride only matters on an axis longer than 1
  for (const std::string& name : names) {
    const int64_t size = params.integer(name);
    for (const int64_t other : sizes_near(size, one.rule_for(name), random))
      found.push_back({sizes.with({{name, other}})});
    // This leaves a partial block, in whole bytes.
    if (has_quantized(base))
      found.push_back({sizes.with({{name, one.rule_for(name).raised(size + 8)}})});
    if (size == 1 && with_params(one, at_least_two.with({{name, int64_t{2}}})))
      at_least_two[name] = int64_t{2};
  }
  for (const Params& changes : one.problem.op->neighbours(params))
    found.push_back({sizes.with(changes)});
  constexpr int mixtures = 12;
  for (int i = 0; i < mixtures && !names.empty(); ++i) {
    Params mixed = sizes;
    for (const std::string& name : names) {
      const std::set<int64_t> choices =
          sizes_near(params.integer(name), one.rule_for(name), random);
      const int64_t other = *std::next(choices.begin(), random.below(std::ssize(choices)));
      if (other > 0 && random.below(2) == 0) mixed[name] = other;
    }
    found.push_back({mixed});
  }
  // Several sizes that grow at once, or a wide window, can make a neighbour far too slow.
  const double most = 4 * std::max(affordable_cost, cost_of(base));
  std::erase_if(found, [&](const Neighbour& neighbour) {
    const std::optional<Case> built = neighbour.build(one);
    return !built || cost_of(built->problem) > most;
  });
  add_storages(one, at_least_two, reach, found);
  return found;
}

}  // namespace kg
