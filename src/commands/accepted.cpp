#include "commands/accepted.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/safe_text.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "report/codec/decoder.hpp"
#include "report/codec/encoder.hpp"
#include "resolve/former_files.hpp"
#include "resolve/git.hpp"
#include "resolve/paths.hpp"
#include "resolve/spelling.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace codec {

struct AcceptanceFile {
  Acceptances entries;
};

void describe(auto& field, Acceptance& entry) {
  field.required("case", entry.id);
  field.required("slower_by_percent", entry.percent);
  field("reason", entry.reason);
  field("measured_at", entry.measured_at);
  field("original", entry.original);
  field("original_revision", entry.revision);
  field.required("original_sha256", entry.original_sha256);
  field("problem_sha256", entry.problem_sha256);
}

void describe(auto& field, AcceptanceFile& file) {
  field.computed("schema", std::string_view("kernelgate.accepted"));
  field.computed("schema_version", 1);
  field.required("accepted", file.entries);
}

}  // namespace codec
namespace {

constexpr size_t max_file_bytes = 64 << 20;

Acceptances parse(JsonText text) {
  const JsonTree tree(std::move(text));
  const Acceptances read =
      codec::Decoder::decode<codec::AcceptanceFile>(tree.root(), codec::UnknownKeys::refused)
          .entries;
  Acceptances entries;
  for (const Acceptance& entry : read) {
    for (const auto& [phase, percent] : entry.percent) {
      if (std::isfinite(percent) && percent >= 0) continue;
      tree.root()
          .find("accepted")
          .items()[&entry - read.data()]
          .fail(
              fmt::format("expected a percentage of 0 or more for {} but got {}", phase, percent));
    }
    if (!has_entry(entries, entry)) entries.push_back(entry);  // a merge may have doubled it
  }
  return entries;
}

// A change may be compared with a revision from before the one that it was measured against.
bool is_measured_since(const Acceptance& entry, const Path& case_file,
                       const std::string& revision) {
  if (entry.revision.empty() || revision.empty()) return false;
  const std::optional<Path> work_tree = work_tree_of(real_path(case_file));
  return work_tree && is_ancestor(*work_tree, revision, entry.revision);
}

}  // namespace

bool Acceptance::is_same_entry(const Acceptance& other) const {
  return std::tie(id, measured_at, original_sha256) ==
         std::tie(other.id, other.measured_at, other.original_sha256);
}

// Not *.json, which a shell's pattern would take for a case file.
Path acceptance_file(const Path& case_file) { return case_file.native() + ".accepted"; }

Acceptances read_acceptances(const Path& case_file) {
  const Path file = acceptance_file(case_file);
  std::error_code absent;
  if (!std::filesystem::exists(file, absent)) return {};
  return parse(JsonText::read(file, max_file_bytes));
}

void write_acceptances(const Path& case_file, const Acceptances& entries) {
  write_file_atomically(acceptance_file(case_file),
                        codec::encode_file(codec::AcceptanceFile{entries}, 3));
}

Acceptances acceptances_at(const Path& case_file, const std::string& revision) {
  Acceptances entries;
  for (FormerFile& former : former_files(acceptance_file(case_file), revision)) {
    try {
      std::ranges::move(parse({std::move(former.text), former.path}), std::back_inserter(entries));
    } catch (const Error&) {
      continue;  // nothing can have passed by a file that does not read
    }
  }
  return entries;
}

bool has_entry(const Acceptances& entries, const Acceptance& entry) {
  return std::ranges::any_of(entries,
                             std::bind_front(&Acceptance::is_same_entry, std::cref(entry)));
}

std::string original_digest(const KernelRecord& original, const Params& params) {
  std::multiset<std::string> parts{parse_spelling(original.spec).symbol, to_string(params)};
  for (const auto& source : original.sources) parts.insert(source.second);
  return sha256(join(std::vector(parts.begin(), parts.end()), "\n"));
}

void AcceptedSlowdowns::read_beside(const Path& case_file) {
  const auto [known, is_new] = by_file_.try_emplace(case_file);
  if (!is_new) return;
  for (const Acceptance& entry : read_acceptances(case_file))
    known->second.emplace(entry.id, entry);
}

bool AcceptedSlowdowns::mentions(const Case& one) const {
  const auto file = by_file_.find(one.file);
  return file != by_file_.end() && file->second.contains(one.id);
}

const Acceptances& AcceptedSlowdowns::spent(const Path& case_file, const std::string& revision) {
  const auto [known, is_new] = spent_.try_emplace({case_file, revision});
  if (is_new && !revision.empty()) known->second = acceptances_at(case_file, revision);
  return known->second;
}

Slowdowns AcceptedSlowdowns::allowed(const Case& one, const KernelRecord& original) {
  const std::lock_guard lock(mutex_);
  const std::string problem = problem_digest(one);
  const std::string digest = original_digest(original, one.original.value().params);
  Slowdowns allowed;
  for (auto [next, end] = by_file_.at(one.file).equal_range(one.id); next != end; ++next) {
    const Acceptance& entry = next->second;
    if (has_entry(spent(one.file, original.revision), entry)) continue;
    const bool is_same_case = entry.problem_sha256.empty() || entry.problem_sha256 == problem;
    // A night stands for all the changes since its baseline, whatever each was measured against.
    if (!one.night && !(is_same_case && (entry.original_sha256 == digest ||
                                         is_measured_since(entry, one.file, original.revision)))) {
      spdlog::info("{}: the entry for {} does not apply, as it was measured {}",
                   acceptance_file(one.file).string(), printable(one.id),
                   is_same_case ? "against another original" : "before the case changed");
      continue;
    }
    for (const auto& [phase, percent] : entry.percent)
      allowed[phase] = compounded(allowed[phase], percent);
  }
  return allowed;
}

}  // namespace kg
