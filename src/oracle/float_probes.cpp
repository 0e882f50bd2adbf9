// The generic probes that change floating inputs.
#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "ops/authoring.hpp"
#include "ops/custom.hpp"
#include "oracle/domain.hpp"
#include "oracle/generic_probes.hpp"

namespace kg {
namespace {

// Inputs beyond the largest few are varied only together with the rest.
constexpr size_t most_varied_alone = 4;

double deviation_of(std::span<const double> values) {
  const double mean = std::reduce(values.begin(), values.end()) / std::ssize(values);
  const double deviation = std::sqrt(mean_square(values) - mean * mean);
  return values.size() > 8 && std::isnormal(deviation) ? deviation : 1;
}

// Sets each element from its value and the deviation of all of them.
Change by_value(const std::function<double(double value, double deviation)>& rule) {
  return [=](std::vector<double>& values, const Shape&) {
    const double deviation = deviation_of(values);
    for (double& value : values) value = rule(value, deviation);
  };
}

Change shifted(double deviations) {
  return by_value([=](double value, double deviation) { return value + deviations * deviation; });
}

Change far_above_zero(const TensorSpec& spec) {
  return shifted(bits_of(spec.layout.dtype) < 32 ? 128 : 256);
}

// Each element is one of these with the given chance. Inputs with other seeds meet in all
// combinations.
Change mixed_with(const std::vector<double>& choices, double chance, uint64_t seed) {
  return [=](std::vector<double>& values, const Shape&) {
    Random random(seed);
    for (double& value : values) {
      if (random.uniform() < chance) value = choices[random.below(std::ssize(choices))];
    }
  };
}

Change with_dominant(bool is_last) {
  return [=](std::vector<double>& values, const Shape& shape) {
    const double large = 32 * std::sqrt(mean_square(values));
    by_place([=](double value, int64_t, int64_t column, int64_t width) {
      return column == (is_last ? width - 1 : 0) ? large : value;
    })(values, shape);
  };
}

Change with_nans(uint64_t seed) {
  return [=](std::vector<double>& values, const Shape&) {
    Random random(seed);
    // A comparison may lose a NaN only where it comes first, or last.
    values.front() = values.back() = NAN;
    for (int i = 0; i < 3; ++i) values[random.below(std::ssize(values))] = NAN;
  };
}

bool may_be_masked(const TensorSpec& spec) {
  return has_infinity(spec.layout.dtype) && !spec.dequantized_from && !spec.holds_complex_parts &&
         Domain(spec).holds(-INFINITY);
}

class FloatProbes {
 public:
  FloatProbes(const Problem& problem, const Hints& hints, uint64_t seed)
      : problem_(problem), hints_(hints), seed_(seed) {
    for (const TensorSpec& spec : problem.tensors) {
      if (is_variable(spec) && is_floating(spec.layout.dtype) && spec.gradient_of.empty())
        inputs_.push_back(&spec);
    }
    std::ranges::stable_sort(inputs_, std::greater<>(),
                             [](const TensorSpec* spec) { return spec->layout.count(); });
  }

  std::vector<GenericProbe> list(const Tensors& declared) {
    if (inputs_.empty()) return {};
    add_sizes();
    add_signs_and_ties();
    add_special_values();
    add_rows();
    add_each_alone(declared);
    add_range_ends();
    return std::move(probes_);
  }

 private:
  GenericProbe& add(std::string name) {
    return probes_.emplace_back(std::move(name), std::map<std::string, Change>(),
                                hints_.is_elementwise ? Scope::elementwise : Scope::sums);
  }
  void add_to_all(std::string name, const std::function<Change(const TensorSpec&)>& change) {
    GenericProbe& probe = add(std::move(name));
    for (const TensorSpec* spec : inputs_) probe.changes[spec->name] = change(*spec);
  }
  void add_to_all(std::string name, const Change& change) {
    add_to_all(std::move(name), [&](const TensorSpec&) { return change; });
  }
  GenericProbe& add_to(const TensorSpec& spec, std::string_view what, Change change) {
    GenericProbe& probe = add(fmt::format("{} {}", spec.name, what));
    probe.changes[spec.name] = std::move(change);
    return probe;
  }
  uint64_t seed_for(const TensorSpec& spec) const {
    return derive_seed(seed_ + probes_.size(), spec.name);
  }
  std::span<const TensorSpec* const> largest_few() const {
    return std::span(inputs_).first(std::min(inputs_.size(), most_varied_alone));
  }
  // An input that must be positive gets the mirror image instead.
  static std::string below_zero(const std::string& name,
                                std::span<const TensorSpec* const> inputs) {
    const auto is_positive = [](const TensorSpec* spec) { return Domain(*spec).low >= 0; };
    return std::ranges::any_of(inputs, is_positive) ? name + " (mirrored where a fill is positive)"
                                                    : name;
  }
  // A quantiser that saturates never gives one.
  bool may_hold_nan(const TensorSpec& spec) const {
    return !problem_.ignores_nan && has_nan(spec.layout.dtype) && !spec.dequantized_from;
  }
  bool has_narrow_range() const {
    return std::ranges::any_of(problem_.tensors, [](const TensorSpec& spec) {
      return is_floating(spec.layout.dtype) && info(spec.layout.dtype).min_exponent > -100;
    });
  }

  void add_sizes() {
    const TensorSpec& main = *inputs_.front();
    add_to_all("values 64 times as large", scaled(64));
    add_to_all("values a thousandth as large", scaled(0x1p-10));
    add_to(main, "far above zero", far_above_zero(main));
    if (may_hold_nan(main)) add_to(main, "holding NaN", with_nans(seed_)).scope = Scope::nan;
    add_to_all("values 8 times as large", scaled(8));
    if (has_narrow_range()) {
      add_to_all("values a 32nd as large", scaled(0x1p-5));
    } else {
      add_to_all("values a millionth as large", scaled(0x1p-20));
    }
    add_to(main, below_zero("far below zero", {inputs_.data(), 1}), shifted(-256));
    // A sigmoid or an exponential is small here, and has not yet underflowed.
    add_to(main, below_zero("well below zero", {inputs_.data(), 1}), shifted(-16));
    add_to(main, "nearly constant, far above zero",
           shifted(main.layout.dtype == DType::bf16 ? 512 : 4096));
    add_to_all("values of very different sizes", [this](const TensorSpec& spec) -> Change {
      return [seed = seed_for(spec)](std::vector<double>& values, const Shape&) {
        Random random(seed);
        for (double& value : values)
          value = std::ldexp(value, static_cast<int>(random.below(22)) - 14);
      };
    });
  }

  void add_signs_and_ties() {
    add_to_all(below_zero("negative values", inputs_), by_value([](double value, double deviation) {
                 return -std::abs(value) - 4 * deviation;
               }));
    add_to_all("positive values", by_value([](double value, double) { return std::abs(value); }));
    // Zero is then the largest, and its sign bit says otherwise.
    add_to_all(below_zero("nothing above minus zero", inputs_),
               by_value([](double value, double deviation) {
                 return value > deviation ? -0.0 : -std::abs(value);
               }));
    // These fall on the half steps of any quantiser whose step is a power of two.
    add_to_all("values of a few bits", [this](const TensorSpec& spec) -> Change {
      return [seed = seed_for(spec)](std::vector<double>& values, const Shape&) {
        Random random(seed);
        for (double& value : values) {
          const double step =
              std::ldexp(last_place(DType::f32, value), 12 + static_cast<int>(random.below(11)));
          value = std::round(value / step) * step;
        }
      };
    });
    add_to_all("many ties", by_value([](double value, double deviation) {
                 const double step = std::exp2(std::round(std::log2(deviation)) - 1);
                 return std::round(value / step) * step;
               }));
  }

  // The numbers that the op compares with, and their neighbours.
  std::vector<double> thresholds_for(DType dtype) const {
    std::vector<double> constants = hints_.thresholds;
    for (const auto& param : problem_.params) {
      if (const double* number = std::get_if<double>(&param.second)) constants.push_back(*number);
    }
    std::vector<double> near;
    for (const double constant : constants) {
      if (constant == 0 || !(std::abs(constant) < 1e4)) continue;
      const double step = last_place(dtype, constant);
      for (const double value : {constant - step, constant, constant + step})
        near.insert(near.end(), {value, -value});
    }
    return near;
  }

  void add_special_values() {
    const double chance = hints_.is_elementwise ? 0.75 : 0.25;
    add_to_all("zeros, halves and ones", [&](const TensorSpec& spec) {
      return mixed_with({0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2}, chance, seed_for(spec));
    });
    if (hints_.is_elementwise) probes_.back().scope = Scope::poles;
    if (!thresholds_for(DType::f32).empty()) {
      add_to_all("values at the op's constants", [&](const TensorSpec& spec) {
        return mixed_with(thresholds_for(spec.layout.dtype), 0.25, seed_for(spec));
      });
    }
    if (!hints_.is_elementwise) return;
    add_to_all("a run of zeros", run_of_zeros());
    probes_.back().scope = Scope::poles;
    GenericProbe& masked = add("minus infinity");
    masked.scope = Scope::masked;
    for (const TensorSpec* spec : inputs_) {
      if (may_be_masked(*spec))
        masked.changes[spec->name] = mixed_with({-INFINITY}, 0.9, seed_for(*spec));
    }
    // In a sum, an extreme overflows in one order of its terms and not in another.
    for (const TensorSpec* spec : largest_few()) {
      const DTypeInfo& type = info(spec->layout.dtype);
      const double large = type.largest < 1e5 ? type.largest : std::pow(type.largest, 0.75);
      const double small = type.largest < 1e5 ? std::ldexp(1.0, type.min_exponent) : 1 / large;
      add_to(
          *spec, "at the extremes of its dtype",
          mixed_with({large, -large, small, -small, 1e4, -1e4, 100, -100}, 0.5, seed_for(*spec)));
    }
  }

  void add_rows() {
    const TensorSpec& main = *inputs_.front();
    if (hints_.is_elementwise) return;
    // The first and last along the first axis, and rows in between, cover most ideas of a group.
    const Change blank = [](std::vector<double>& values, const Shape& shape) {
      const int64_t first =
          shape.size() > 1 ? std::ssize(values) / shape[0] : std::ssize(values) / 2;
      by_place([](double value, int64_t row, int64_t, int64_t) {
        return row % 5 == 3 ? 0 : row % 5 == 4 ? 0.7 : value;
      })(values, shape);
      std::fill_n(values.begin(), first, 0);
    };
    add_to(main, "with rows of zeros, and constant ones", blank);
    if (may_hold_nan(main)) {
      add_to(main, "holding one NaN", [](std::vector<double>& values, const Shape&) {
        values[values.size() * 3 / 7] = NAN;
      }).scope = Scope::nan;
    }
    // These are past f16's range, and below what a maximum is often started at.
    const bool is_narrow = has_narrow_range();
    add_to(main, "very large", by_value([=](double value, double deviation) {
             return (2 + std::abs(value / deviation)) * (is_narrow ? 0x1p12 : 0x1p16);
           }));
    add_to(main, below_zero("very negative", {inputs_.data(), 1}),
           by_value([=](double value, double deviation) {
             return (3 + std::abs(value / deviation)) * (is_narrow ? -0x1p12 : -0x1p32);
           }));
    add_to_all("all zeros", scaled(0));
    add_to(main, "dominant in its last column", with_dominant(true));
    add_to(main, "dominant in its first column", with_dominant(false));
    add_to(main, "with rows of very different sizes",
           by_place([](double value, int64_t row, int64_t, int64_t) {
             return std::ldexp(value, 6 - 4 * static_cast<int>(row % 5));
           }));
    if (!may_be_masked(main)) return;
    GenericProbe& masked =
        add_to(main, "starting its rows with minus infinity",
               by_place([](double value, int64_t, int64_t column, int64_t width) {
                 return 4 * column < 3 * width - 3 ? -INFINITY : value;
               }));
    masked.scope = Scope::masked;
    // Labels then point at what is left.
    for (const TensorSpec& spec : problem_.tensors) {
      if (is_variable(spec) && !is_floating(spec.layout.dtype) && main.layout.rank() > 0 &&
          Domain(spec).high + 1 == static_cast<double>(main.layout.shape.back()))
        masked.changes[spec.name] = by_value([](double, double) { return INFINITY; });
    }
  }

  void add_each_alone(const Tensors& declared) {
    if (inputs_.size() < 2) return;
    const TensorSpec& main = *inputs_[0];
    const TensorSpec& second = *inputs_[1];
    if (second.layout.without_broadcast().shape == main.layout.shape) {
      add_to(second, fmt::format("equal or close to {}", main.name),
             [like = declared.at(main.name)](std::vector<double>& values, const Shape&) {
               const std::vector<double> theirs = like.values();
               for (size_t i = 0; i < values.size(); ++i)
                 values[i] = theirs[i] + (2 * i < values.size() ? 0 : values[i] / 128);
             });
    }
    for (const TensorSpec* spec : largest_few()) {
      add_to(*spec, "alone 64 times as large", scaled(64));
      add_to(*spec, "alone a thousandth as large", scaled(0x1p-10));
      if (spec == &main) continue;
      add_to(*spec, "far above zero", far_above_zero(*spec));
      if (may_hold_nan(*spec)) add_to(*spec, "holding NaN", with_nans(seed_)).scope = Scope::nan;
    }
    // Distances and differences then stay small, beside what they are taken from.
    add_to_all("all inputs far above zero", far_above_zero);
  }

  // Declared ranges are often there to keep a problem well conditioned, which it is least at their
  // ends. Which ends is unknown, so each of the largest inputs takes both.
  void add_range_ends() {
    std::vector<const TensorSpec*> ranged;
    std::ranges::copy_if(inputs_, std::back_inserter(ranged), [](const TensorSpec* spec) {
      return spec->fill.kind == Fill::Kind::uniform;
    });
    ranged.resize(std::min<size_t>(ranged.size(), 3));
    for (size_t ends = 0; !ranged.empty() && ends < size_t{1} << ranged.size(); ++ends) {
      GenericProbe& probe = add("");
      for (size_t i = 0; i < ranged.size(); ++i) {
        const size_t end = ends >> i & 1;
        const double edge = ranged[i]->fill.numbers.at(end);
        probe.name += fmt::format("{}{} near {:g}", i > 0 ? ", " : "", ranged[i]->name, edge);
        probe.changes[ranged[i]->name] =
            by_value([=](double value, double) { return edge + (value - edge) / 64; });
      }
    }
  }

  const Problem& problem_;
  const Hints& hints_;
  uint64_t seed_;
  std::vector<const TensorSpec*> inputs_;  // the largest first
  std::vector<GenericProbe> probes_;
};

}  // namespace

std::vector<GenericProbe> float_probes(const Problem& problem, const Tensors& declared,
                                       const Hints& hints, uint64_t seed) {
  return FloatProbes(problem, hints, seed).list(declared);
}

}  // namespace kg
