#include "report/facts.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"

namespace kg {

std::vector<std::string> differing_names(const Params& one, const Params& other) {
  std::vector<std::string> names;
  for (const auto& [name, value] : one.with(other)) {
    if (!one.contains(name) || !other.contains(name) || to_string(one.at(name)) != to_string(value))
      names.push_back(name);
  }
  return names;
}

std::vector<std::string> conflicting_names(const Params& one, const Params& other) {
  if (one == other) return {};
  std::vector<std::string> names = differing_names(one, other);
  std::erase_if(
      names, [&](const std::string& name) { return !one.contains(name) || !other.contains(name); });
  return names;
}

Params joint_facts(std::span<const Params* const> all) {
  Params joint;
  std::map<std::string, std::set<std::string>> values;
  for (const Params* facts : all) {
    for (const auto& [name, value] : *facts) {
      joint[name] = value;
      values[name].insert(to_string(value));
    }
  }
  for (const auto& [name, texts] : values) {
    if (texts.size() > 1) joint[name] = join(std::vector(texts.begin(), texts.end()), "; ");
  }
  return joint;
}

bool is_dirty(const Params& environment) {
  return environment.contains("git_dirty") && environment.at("git_dirty") != Value(false);
}

std::string commit_in(const Params& environment) {
  if (!environment.contains("git_revision")) return "";
  return short_hash(to_string(environment.at("git_revision"))) +
         (is_dirty(environment) ? " with uncommitted changes" : "");
}

std::string commits_of(const Report& report) {
  constexpr size_t most_named = 6;
  std::set<std::string> originals;
  for (const CaseResult& result : report.cases) {
    const auto kernel = report.kernels.find(result.original ? result.original->kernel : "");
    if (kernel != report.kernels.end() && !kernel->second.revision.empty())
      originals.insert(short_hash(kernel->second.revision));
  }
  std::vector<std::string> named(originals.begin(), originals.end());
  if (named.size() > most_named) {
    named.resize(most_named);
    named.push_back(fmt::format("{} more", originals.size() - most_named));
  }
  const std::string commit = commit_in(report.environment);
  if (named.empty()) return commit.empty() ? "" : "Commit " + commit;
  return fmt::format("{} against {}", commit.empty() ? "The work tree" : "Commit " + commit,
                     join(named, ", "));
}

std::string amounts_of(const Slowdowns& slowdowns) {
  std::vector<std::string> amounts;
  amounts.reserve(slowdowns.size());
  for (const auto& [phase, percent] : slowdowns)
    amounts.push_back(fmt::format(
        "{:g}%{}", percent, phase == total_phase && slowdowns.size() == 1 ? "" : " in " + phase));
  return join(amounts, ", ");
}

}  // namespace kg
