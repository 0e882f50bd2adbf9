#include "compare/results/readings.hpp"

#include <algorithm>
#include <cmath>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "stats/quantile.hpp"

namespace kg {
namespace {

double unit_of(const MeasureLayout& layout, const JsonPlace& row) {
  const auto named = follow_to_first(row, layout.unit_path);
  const auto size = unit_size(layout.rules.kind, named ? named->text() : layout.unit);
  if (size) return *size;
  if (named) named->expected("a known unit");
  row.node().fail("no unit at " + layout.unit_path);
}

std::optional<double> number_at(const JsonPlace& row, std::string_view path, double unit) {
  const auto node = follow_to_first(row, path);
  if (!node) return std::nullopt;
  return node->number() * unit;
}

bool any_nan(const std::vector<double>& values) {
  return std::ranges::any_of(values, [](double value) { return std::isnan(value); });
}

std::optional<Interval> quartiles(const std::vector<double>& values) {
  if (values.size() < 2 || any_nan(values)) return std::nullopt;
  return Interval{quantile(values, 0.25), quantile(values, 0.75)};
}

double pooled_value(MeasureKind kind, const std::vector<double>& values) {
  if (any_nan(values)) return NAN;
  if (kind == MeasureKind::verdict) return std::ranges::min(values);
  if (kind == MeasureKind::error || kind == MeasureKind::memory) return std::ranges::max(values);
  return median(values);
}

}  // namespace

Readings::Pool& Readings::pool_of(const std::string& name, const MeasureLayout& layout,
                                  double unit) {
  const auto [entry, added] = index_.try_emplace(name, pools_.size());
  if (added) {
    pools_.push_back({name, layout.rules});
    pools_.back().rules.floor *= unit;
  }
  return pools_[entry->second];
}

void Readings::take_bounds(Pool& pool, const MeasureLayout& layout, const JsonPlace& row,
                           double unit) {
  const auto low = number_at(row, layout.low, unit);
  const auto high = number_at(row, layout.high, unit);
  if (low && high) pool.spread = Interval{*low, *high};
  if (!layout.samples.empty()) {
    std::vector<double> samples;
    for (const JsonPlace& sample : follow(row, layout.samples)) {
      samples.push_back(sample.node().number() * unit);
    }
    pool.spread = quartiles(samples);
  }
  if (const auto deviation = number_at(row, layout.deviation, unit)) pool.deviation = deviation;
  if (const auto share = number_at(row, layout.relative_deviation, 1);
      share && !pool.values.empty()) {
    pool.deviation = *share * pool.values.back();
  }
  if (const auto limit = number_at(row, layout.limit, unit)) pool.limit = limit;
}

void Readings::take(const MeasureLayout& layout, const JsonPlace& row) {
  if (layout.path.empty()) {  // this row holds only the spread of a measure read from others
    const double unit = unit_of(layout, row);
    return take_bounds(pool_of(layout.name, layout, unit), layout, row, unit);
  }
  const std::vector<JsonPlace> matches = follow(row, layout.path);
  if (matches.empty()) return;
  const double unit = unit_of(layout, row);
  for (const JsonPlace& match : matches) {
    Pool& pool = pool_of(layout.name.empty() ? match.path : layout.name, layout, unit);
    const Node& node = match.node();
    if (is_text(layout.rules.kind)) {
      pool.texts.push_back(to_string(node.scalar_or_json()));
    } else if (layout.rules.kind == MeasureKind::verdict) {
      const bool holds =
          lowercase(to_string(node.scalar_or_json())) == lowercase(to_string(layout.expect));
      pool.values.push_back(holds ? 1 : 0);
    } else {
      pool.values.push_back(node.number() * unit);
    }
    if (layout.name.empty() || &match == &matches.back()) take_bounds(pool, layout, row, unit);
  }
}

Measure Readings::summarise(const Pool& pool) {
  Measure measure{pool.name, pool.rules};
  if (is_text(pool.rules.kind)) {
    measure.text = join(pool.texts, ", ");
    const bool one_digest = pool.texts.size() == 1 && measure.text.find('[') == std::string::npos;
    if (pool.rules.kind == MeasureKind::digest && !one_digest) measure.text = sha256(measure.text);
    return measure;
  }
  measure.value = pooled_value(pool.rules.kind, pool.values);
  if (pool.deviation) {
    measure.spread = Interval{measure.value - *pool.deviation, measure.value + *pool.deviation};
  } else if (pool.spread) {
    measure.spread = pool.spread;
  } else if (pool.rules.kind != MeasureKind::verdict && pool.rules.kind != MeasureKind::error) {
    measure.spread = quartiles(pool.values);
  }
  return measure;
}

void Readings::finish(ResultRow& row) const {
  for (const Pool& pool : pools_) {
    if (is_text(pool.rules.kind) ? pool.texts.empty() : pool.values.empty()) continue;
    const Measure& measure = row.measures.emplace_back(summarise(pool));
    const double sign = pool.rules.better == Better::lower ? 1 : -1;
    const bool past_limit = pool.limit && !(sign * measure.value <= sign * *pool.limit);
    const bool is_false = pool.rules.kind == MeasureKind::verdict && measure.value == 0;
    if ((is_false || past_limit) && !pool.rules.advisory && row.status == CaseStatus::passed) {
      row.status = CaseStatus::failed;
      row.reason = pool.name + (is_false ? " does not hold" : " is past its limit");
    }
  }
}

}  // namespace kg
