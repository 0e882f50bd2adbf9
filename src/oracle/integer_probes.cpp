// An integer input with a declared range may hold indices, and keeps to it. Any other is data, and
// gets its dtype's whole range.
#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"
#include "oracle/domain.hpp"
#include "oracle/generic_probes.hpp"

namespace kg {
namespace {

// Gives an element from its input's domain, that input's place among the others, and a draw.
using Rule = std::function<double(const Domain&, size_t place, Random&)>;

GenericProbe on_all(std::string name, std::span<const TensorSpec* const> inputs, uint64_t seed,
                    const Rule& rule) {
  GenericProbe probe{std::move(name)};
  for (size_t place = 0; place < inputs.size(); ++place) {
    const TensorSpec& spec = *inputs[place];
    probe.changes[spec.name] = [=, domain = Domain(spec), own = derive_seed(seed, spec.name)](
                                   std::vector<double>& values, const Shape&) {
      Random random(own);
      for (double& value : values) value = rule(domain, place, random);
    };
  }
  return probe;
}

double anywhere(const Domain& domain, size_t /*place*/, Random& random) {
  return std::floor(domain.low + random.uniform() * (domain.high - domain.low + 1));
}

// Values that mean "no index". A param such as dim=-1 is none.
std::set<double> sentinels_for(const TensorSpec& spec, const Problem& problem, const Hints& hints) {
  std::set<double> sentinels;
  if (const auto traced = hints.sentinels.find(spec.name); traced != hints.sentinels.end())
    sentinels.insert(traced->second.begin(), traced->second.end());
  for (const auto& [name, value] : problem.params) {
    const int64_t* whole = std::get_if<int64_t>(&value);
    if (whole == nullptr || !spec.has_declared_fill) continue;
    const auto is_named = [&name = name](const char* word) {
      return lowercase(name).find(word) != std::string::npos;
    };
    if (*whole < -8 || std::ranges::any_of(std::array{"ignore", "pad_i", "padding_i", "pad_token",
                                                      "sentinel", "invalid"},
                                           is_named))
      sentinels.insert(static_cast<double>(*whole));
  }
  std::erase_if(sentinels, [&](double value) {
    return value < lowest(spec.layout.dtype) || value > info(spec.layout.dtype).largest;
  });
  return sentinels;
}

void add_for_masks(const TensorSpec& spec, std::vector<GenericProbe>& probes) {
  // What a row with nothing left comes to is a convention, but it should be a number if the truth
  // is.
  probes.push_back({spec.name + " all false in some rows, and all true in others",
                    {{spec.name, by_place([](double value, int64_t row, int64_t, int64_t) {
                        return row % 3 == 2 ? value : static_cast<double>(row % 3);
                      })}},
                    Scope::finiteness});
  // Which value hides an element is unknown, so each row keeps one of both.
  for (const bool first : {true, false}) {
    probes.push_back({fmt::format("{} {} but for the end of each row", spec.name, first),
                      {{spec.name, by_place([=](double, int64_t, int64_t column, int64_t width) {
                          return (4 * column < 3 * width - 3) == first ? 1 : 0;
                        })}}});
  }
}

}  // namespace

std::vector<GenericProbe> integer_probes(const Problem& problem, const Hints& hints,
                                         uint64_t seed) {
  std::vector<GenericProbe> probes;
  std::vector<const TensorSpec*> all;
  std::vector<const TensorSpec*> data;
  for (const TensorSpec& spec : problem.tensors) {
    if (!is_variable(spec) || is_floating(spec.layout.dtype)) continue;
    if (spec.layout.dtype == DType::boolean) {
      add_for_masks(spec, probes);
      continue;
    }
    if (spec.fill.kind == Fill::Kind::normal) continue;
    all.push_back(&spec);
    if (!spec.has_declared_fill) data.push_back(&spec);
    for (const double sentinel : sentinels_for(spec, problem, hints)) {
      const Change plant = [=](std::vector<double>& values, const Shape&) {
        for (size_t i = values.size() > 1 ? 1 : 0; i < values.size(); i += 3) values[i] = sentinel;
      };
      probes.push_back({.name = fmt::format("{} holding {}", spec.name, sentinel),
                        .changes = {{spec.name, plant}},
                        .leaves_domain = true});
    }
  }
  if (all.empty()) return probes;
  if (!data.empty())
    probes.push_back(on_all("integers over their whole range", data, seed, anywhere));
  // A wide one may be an index after all, or be summed, and the reference then refuses them all.
  std::vector<const TensorSpec*> bytes = data;
  std::erase_if(bytes, [](const TensorSpec* spec) { return bits_of(spec->layout.dtype) > 8; });
  if (bytes.size() < data.size()) {
    if (!bytes.empty())
      probes.push_back(on_all("bytes over their whole range", bytes, seed, anywhere));
    probes.push_back(
        on_all("integers of up to 15 bits", data, seed, [](const Domain&, size_t, Random& random) {
          return static_cast<double>(random.below(1 << 16) - (1 << 15));
        }));
  }
  const auto add = [&](const char* name, const Rule& rule) {
    probes.push_back(on_all(name, all, seed, rule));
  };
  add("the least integers", [](const Domain& domain, size_t, Random&) { return domain.low; });
  add("the largest integers", [](const Domain& domain, size_t, Random&) { return domain.high; });
  add("integers at both ends", [](const Domain& domain, size_t, Random& random) {
    return random.below(2) == 0 ? domain.low : domain.high;
  });
  // Where zero is the least, it has been tried.
  GenericProbe& zeros = probes.emplace_back("a run of integer zeros");
  for (const TensorSpec* spec : all) {
    if (const Domain domain(*spec); domain.low < 0 && domain.high > 0)
      zeros.changes[spec->name] = run_of_zeros();
  }
  if (zeros.changes.empty()) probes.pop_back();
  if (all.size() > 1) {
    add("the largest integers against the least", [](const Domain& domain, size_t place, Random&) {
      return place % 2 == 0 ? domain.high : domain.low;
    });
  }
  return probes;
}

}  // namespace kg
