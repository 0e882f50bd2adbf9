#include "report/shards.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "report/facts.hpp"
#include "report/summary.hpp"

namespace kg {
namespace {

// Cases are dealt out like cards, each round starting at another shard. A fixed order would give
// one shard all the largest cases whenever the shards are as many as the sizes in a matrix.
size_t first_in_round(size_t round, size_t count) { return mix(round) % count; }

size_t position_in_suite(const Shard& shard, size_t nth) {
  const auto count = static_cast<size_t>(shard.count);
  const auto seat = static_cast<size_t>(shard.index - 1);
  return nth * count + (seat + count - first_in_round(nth, count)) % count;
}

std::set<std::string> case_file_digests(const Report& report) {
  std::set<std::string> digests;
  for (const auto& [file, digest] : report.case_files) digests.insert(digest);
  return digests;
}

// One shard may run on a larger machine, or again with more patience.
bool depends_on_machine(std::string_view setting) {
  return setting == "threads" || setting.ends_with("_s") || setting.ends_with("_bytes");
}

std::string why_unrelated(const Report& one, const Report& other) {
  const Shard mine = one.shard.value_or(Shard{});
  const Shard theirs = other.shard.value_or(Shard{});
  if (mine.count != theirs.count) {
    if (!one.shard || !other.shard) return "only one is a shard; name all the shards themselves";
    return fmt::format("they split the sweep {} and {} ways", mine.count, theirs.count);
  }
  if (one.method_version != other.method_version) return "different methods scored them";
  if (one.night.value_or(Night{}).revision != other.night.value_or(Night{}).revision)
    return "they are not of one night's commit";
  if (case_file_digests(one) != case_file_digests(other)) return "their case files differ";
  if (mine.suite_sha256 != theirs.suite_sha256) {
    return "their suites differ in cases, kernels, params or seed";
  }
  for (const std::string& name : differing_names(one.policy, other.policy)) {
    if (!depends_on_machine(name)) return fmt::format("their policies differ in \"{}\"", name);
  }
  return "";
}

void check_whole(const ReportFile& part) {
  const Report& report = part.report;
  const size_t held = report.cases.size();
  if (const std::optional<Shard>& shard = report.shard; shard && shard->suite_size) {
    const auto size = static_cast<size_t>(*shard->suite_size);
    if (position_in_suite(*shard, held) < size && report.incomplete_reasons.empty()) {
      throw Error("{}: cases are missing from shard {}/{}, which holds only {}; run it again",
                  part.path.string(), shard->index, shard->count, held);
    }
  }
  // A report that a script wrote has no digests of its own figures, and need have no true manifest.
  const auto is_sealed = [](const CaseResult& result) { return !result.figures_sha256.empty(); };
  const bool is_ours =
      held > 0 ? std::ranges::all_of(report.cases, is_sealed) : report.shard.has_value();
  if (is_ours && report.manifest_sha256 != manifest_digest(report)) {
    throw Error("{}: its cases do not match its manifest_sha256, so some were removed or edited",
                part.path.string());
  }
}

// Remembers which part first held each thing that only one may hold, or all must agree on.
class Ledger {
 public:
  void enter(const ReportFile& part) {
    if (const std::optional<Shard>& shard = part.report.shard) {
      if (shard->index < 1 || shard->index > shard->count || shard->count > max_shards) {
        throw Error("{}: there is no shard {}/{}", part.path.string(), shard->index, shard->count);
      }
      claim(fmt::format("shard {}/{}", shard->index, shard->count), part);
    }
    for (const CaseResult& result : part.report.cases) claim("the case " + result.id, part);
    for (const auto& [name, kernel] : part.report.kernels) {
      const ReportFile& first = *kernels_.try_emplace(name, &part).first->second;
      const KernelRecord& known = first.report.kernels.at(name);
      // Each run builds an old revision in a folder of its own, whose name may be in the code.
      const bool is_same_commit = !kernel.revision.empty() && kernel.revision == known.revision;
      if (known.sha256 != kernel.sha256 && !is_same_commit) {
        refuse(first, part, fmt::format("the kernel {} differs", name));
      }
    }
  }

  [[noreturn]] static void refuse(const ReportFile& one, const ReportFile& other,
                                  const std::string& why) {
    throw Error("cannot merge {} and {}: {}", one.path.string(), other.path.string(), why);
  }

 private:
  void claim(const std::string& what, const ReportFile& part) {
    const auto [holder, added] = holders_.try_emplace(what, &part);
    if (!added) refuse(*holder->second, part, "both hold " + what);
  }

  std::map<std::string, const ReportFile*> holders_;
  std::map<std::string, const ReportFile*> kernels_;
};

std::vector<std::string> why_incomplete(const std::vector<ReportFile>& parts) {
  const int count = parts.front().report.shard.value_or(Shard{}).count;
  std::vector<bool> present(static_cast<size_t>(count) + 1);
  std::vector<std::string> reasons;
  for (const auto& [path, report] : parts) {
    present[static_cast<size_t>(report.shard.value_or(Shard{}).index)] = true;
    for (const std::string& reason : report.incomplete_reasons) {
      reasons.push_back(path.filename().string() + ": " + reason);
    }
    if (report.status == RunStatus::incomplete && report.incomplete_reasons.empty()) {
      reasons.push_back(path.filename().string() + " is incomplete");
    }
  }
  std::vector<std::string> missing;
  for (size_t i = 1; i < present.size(); ++i) {
    if (!present[i]) missing.push_back(fmt::format("{}/{}", i, count));
  }
  if (!missing.empty()) reasons.push_back("missing shards: " + join(missing, ", "));
  return reasons;
}

Params joint(const std::vector<ReportFile>& parts, Params Report::*facts) {
  std::vector<const Params*> all;
  all.reserve(parts.size());
  for (const ReportFile& part : parts) all.push_back(&(part.report.*facts));
  return joint_facts(all);
}

Report common_heading(const std::vector<ReportFile>& parts) {
  const Report& first = parts.front().report;
  Report whole{.method_version = first.method_version,
               .created_at = first.created_at,
               .command = first.command,
               .environment = joint(parts, &Report::environment),
               .policy = joint(parts, &Report::policy)};
  for (const ReportFile& part : parts)
    whole.created_at = std::min(whole.created_at, part.report.created_at);
  return whole;
}

// Two runs may know different kernels by one name.
void move_kernels(Report& from, Report& to) {
  std::map<std::string, std::string> keys;
  for (auto& [name, kernel] : std::exchange(from.kernels, {})) {
    std::string& key = keys[name] = name;
    for (int copy = 2; to.kernels.try_emplace(key, kernel).first->second.sha256 != kernel.sha256;
         ++copy)
      key = fmt::format("{} ({})", name, copy);
  }
  const auto rename = [&](SideRecord& side) {
    if (keys.contains(side.kernel)) side.kernel = keys[side.kernel];
  };
  for (CaseResult& result : from.cases) {
    rename(result.candidate);
    if (result.original) rename(*result.original);
  }
}

void join_nights(Night& whole, const Night& part) {
  whole.number = std::max(whole.number, part.number);
  for (const std::string& note : part.notes) {
    if (std::ranges::count(whole.notes, note) == 0) whole.notes.push_back(note);
  }
}

std::vector<CaseResult> take_cases_in_order(std::vector<ReportFile>& parts) {
  std::multimap<size_t, CaseResult*> by_position;
  for (auto& [path, report] : parts) {
    for (size_t i = 0; i < report.cases.size(); ++i) {
      by_position.emplace(report.shard ? position_in_suite(*report.shard, i) : 0, &report.cases[i]);
    }
  }
  std::vector<CaseResult> cases;
  cases.reserve(by_position.size());
  for (const auto& [position, result] : by_position) cases.push_back(std::move(*result));
  return cases;
}

Report with_cases_of(std::vector<ReportFile>& parts, Report whole) {
  whole.incomplete_reasons = why_incomplete(parts);
  whole.cases = take_cases_in_order(parts);
  conclude(whole);
  return whole;
}

}  // namespace

int shard_of(size_t position, int count) {
  const auto shards = static_cast<size_t>(count);
  return static_cast<int>((position + first_in_round(position / shards, shards)) % shards) + 1;
}

Report join_runs(std::vector<ReportFile> parts) {
  Report joined = common_heading(parts);
  std::map<std::string, int> copies;
  for (ReportFile& part : parts) {
    Report& report = part.report;
    if (report.tuning || report.shard || report.night)
      throw Error("{}: --runs takes no tuning, shard or night", part.path.string());
    if (report.method_version != joined.method_version)
      Ledger::refuse(parts.front(), part, "different versions of the method scored them");
    check_whole(part);
    move_kernels(report, joined);
    for (CaseResult& result : report.cases) {
      const std::string id = result.id;
      for (int copy = ++copies[id]; copy > 1 && copies.contains(result.id); ++copy)
        result.id = fmt::format("{} ({})", id, copy);
      copies.try_emplace(result.id, 1);
    }
    joined.case_files.merge(report.case_files);
    joined.tensor_files.merge(report.tensor_files);
  }
  return with_cases_of(parts, std::move(joined));
}

Report merge_reports(std::vector<ReportFile> parts) {
  const Report& first = parts.front().report;
  Report merged = common_heading(parts);
  merged.case_files = first.case_files;
  merged.tensor_files = first.tensor_files;
  merged.base = first.base;
  merged.night = first.night;
  Ledger ledger;
  for (const ReportFile& part : parts) {
    if (part.report.tuning) throw Error("{}: a tuning report has no shards", part.path.string());
    const std::string why = why_unrelated(first, part.report);
    if (!why.empty()) Ledger::refuse(parts.front(), part, why);
    ledger.enter(part);
    check_whole(part);
    if (merged.night && part.report.night) join_nights(*merged.night, *part.report.night);
    for (const auto& [key, kernel] : part.report.kernels) {
      auto& loaded = merged.kernels.try_emplace(key, kernel).first->second.loaded;
      for (const auto& [name, fingerprint] : kernel.loaded)
        add_fingerprint(loaded, name, fingerprint);
    }
  }
  return with_cases_of(parts, std::move(merged));
}

}  // namespace kg
