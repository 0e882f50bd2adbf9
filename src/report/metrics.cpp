#include "report/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "json/node.hpp"
#include "report/facts.hpp"

namespace kg {
namespace {

Params flattened(const std::map<std::string, std::string>& notes) {
  Params values;
  for (const auto& [key, json] : notes) {
    try {
      flatten_into(values, JsonTree(JsonText(json, key)).root(), key);
    } catch (const Error&) {
      values[key] = json;  // a kernel may note any text
    }
  }
  return values;
}

std::optional<Metric> as_metric(const Value& value) {
  if (const auto* count = std::get_if<int64_t>(&value))
    return Metric{static_cast<double>(*count), true};
  if (const auto* number = std::get_if<double>(&value)) return Metric{*number};
  // JSON has no way to write a loss that has diverged.
  const std::string word = lowercase(to_string(value));
  if (word == "nan" || word == "-nan") return Metric{NAN};
  if (word == "inf" || word == "infinity") return Metric{INFINITY};
  if (word == "-inf" || word == "-infinity") return Metric{-INFINITY};
  return std::nullopt;
}

// Turns X.value and X.better into X.
void take_directions(NotedValues& noted) {
  constexpr std::string_view suffix = ".better";
  for (auto other = noted.others.begin(); other != noted.others.end();) {
    const auto& [key, word] = *other;
    const bool directs = key.ends_with(suffix) && (word == "lower" || word == "higher");
    const std::string name = directs ? key.substr(0, key.size() - suffix.size()) : "";
    if (!directs || !noted.metrics.contains(name + ".value")) {
      ++other;
      continue;
    }
    Metric& metric = noted.metrics[name] = noted.metrics.extract(name + ".value").mapped();
    metric.better = word == "lower" ? Better::lower : Better::higher;
    other = noted.others.erase(other);
  }
}

// What a case is apart from its seeds, and the seeds.
std::pair<std::string, std::string> split_off_seeds(const CaseResult& result) {
  std::string rest = result.name + "\n" + result.op;
  std::string seeds = std::to_string(result.seed);
  const auto add = [&](const std::string& title, Params params) {
    if (const auto seed = params.extract("seed")) seeds += " " + to_string(seed.mapped());
    rest += fmt::format("\n{} {}", title, to_string(params));
  };
  add("", result.params);
  add(result.candidate.kernel, result.candidate.params);
  if (result.original) add(result.original->kernel, result.original->params);
  return {rest, seeds};
}

std::string pattern_of(std::span<const CaseResult* const> cases) {
  const CaseResult& first = *cases.front();
  if (cases.size() == 1) return first.id;
  Params point = first.matrix_point;
  for (const CaseResult* other : cases) {
    for (const std::string& name : differing_names(first.matrix_point, other->matrix_point))
      point[name] = std::string("*");
  }
  return point.empty() ? first.name : fmt::format("{}[{}]", first.name, to_string(point));
}

void add_side(MetricSummaries& summaries, const SideRecord& side) {
  for (const auto& [name, metric] : noted_values(side).metrics) {
    summaries[name].values.push_back(metric.value);
    summaries[name].better = metric.better;
  }
}

void summarize(MetricSummaries& summaries) {
  for (auto& [name, summary] : summaries) {
    const auto count = static_cast<double>(summary.values.size());
    summary.mean = std::accumulate(summary.values.begin(), summary.values.end(), 0.0) / count;
    double squares = 0;
    for (const double value : summary.values) squares += std::pow(value - summary.mean, 2);
    if (count > 1) summary.deviation = std::sqrt(squares / (count - 1));
  }
}

SeedGroup group_of(std::span<const CaseResult* const> cases) {
  SeedGroup group{pattern_of(cases)};
  for (const CaseResult* result : cases) {
    group.cases.push_back(result->id);
    add_side(group.candidate, result->candidate);
    if (result->original) add_side(group.original, *result->original);
  }
  summarize(group.candidate);
  summarize(group.original);
  return group;
}

}  // namespace

NotedValues noted_values(const SideRecord& side) {
  NotedValues noted;
  for (const auto& [name, value] : flattened(side.notes)) {
    if (const auto metric = as_metric(value)) {
      noted.metrics[name] = *metric;
    } else {
      noted.others[name] = to_string(value);
    }
  }
  take_directions(noted);
  return noted;
}

std::map<std::string, double> metric_values(const SideRecord& side) {
  std::map<std::string, double> values;
  for (const auto& [name, metric] : noted_values(side).metrics) values[name] = metric.value;
  return values;
}

std::vector<SeedGroup> group_by_seed(const Report& report) {
  // Variants that repeat a seed differ in something else, so each repeat starts another group.
  std::map<std::pair<std::string, std::string>, size_t> repeats;
  std::map<std::pair<std::string, size_t>, size_t> places;
  std::vector<std::vector<const CaseResult*>> members;
  for (const CaseResult& result : report.cases) {
    if (result.candidate.notes.empty() && (!result.original || result.original->notes.empty()))
      continue;
    const auto key = split_off_seeds(result);
    const size_t place =
        places.try_emplace({key.first, repeats[key]++}, members.size()).first->second;
    members.resize(places.size());
    members[place].push_back(&result);
  }
  std::vector<SeedGroup> groups;
  std::set<std::string> ids;
  for (const auto& cases : members) {
    SeedGroup group = group_of(cases);
    if (group.candidate.empty() && group.original.empty()) continue;
    if (!ids.insert(group.id).second) group.id += " from " + group.cases.front();
    groups.push_back(std::move(group));
  }
  return groups;
}

std::vector<SeedGroup> metrics_across_seeds(const Report& report) {
  std::vector<SeedGroup> groups = group_by_seed(report);
  std::erase_if(groups, [](const SeedGroup& group) { return group.cases.size() == 1; });
  return groups;
}

}  // namespace kg
