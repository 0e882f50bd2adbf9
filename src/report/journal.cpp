#include "report/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/codec/encoder.hpp"
#include "report/json.hpp"
#include "report/summary.hpp"

namespace kg {
namespace {

constexpr std::string_view extension = ".journal";

std::optional<Report> decode_line(std::string line) {
  try {
    Report entry = decode_report(JsonTree(JsonText(std::move(line), "")).root());
    if (entry.cases.size() == 1) return entry;
  } catch (const Error&) {
    return std::nullopt;  // torn; its case runs again
  }
  return std::nullopt;
}

std::vector<Report> read_entries(const Path& path) {
  std::vector<Report> entries;
  for (std::string& line : split(read_file(path, max_report_bytes), '\n')) {
    if (line.empty()) continue;
    if (auto entry = decode_line(std::move(line))) entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace

Journal::Journal(const Path& report_file)
    : report_file_(report_file), path_(report_file.string() + std::string(extension)) {
  std::error_code shows_on_opening;
  std::filesystem::create_directories(path_.parent_path(), shows_on_opening);
  file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file_.get() < 0) throw system_error(path_.string());
  // Some cluster file systems have no locks at all, which is no reason to stop.
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error("{}: another sweep or tuning is writing this report", report_file.string());
  }
}

Journal::~Journal() {
  if (is_empty()) ::unlink(path_.c_str());
}

bool Journal::is_empty() const { return ::lseek(file_.get(), 0, SEEK_END) == 0; }

std::vector<Report> Journal::entries() const { return read_entries(path_); }

void Journal::clear() {
  if (::ftruncate(file_.get(), 0) != 0) throw system_error(path_.string());
}

void Journal::append(std::span<const Report> entries) {
  std::string lines;
  // The line feed comes first, to close a line that an earlier run tore.
  for (const Report& entry : entries) lines += "\n" + to_json_line(entry);
  write_all(file_.get(), lines, path_);
  if (::fdatasync(file_.get()) != 0) throw system_error(path_.string());
}

Report entry_for(const CaseResult& result, const Report& run,
                 std::map<std::string, KernelRecord> kernels) {
  return {.method_version = run.method_version,
          .created_at = run.created_at,
          .command = run.command,
          .environment = run.environment,
          .policy = run.policy,
          .kernels = std::move(kernels),
          .case_files = run.case_files,
          .shard = run.shard,
          .cases = {result}};
}

std::vector<Report> entries_of(const Report& report) {
  std::vector<Report> entries;
  for (const CaseResult& result : report.cases) {
    std::map<std::string, KernelRecord> kernels;
    for (const auto& [key, kernel] : report.kernels) {
      // Only the definition names a case's helpers.
      if (result.definition.find(codec::encode_line(kernel.spec)) != std::string::npos)
        kernels[key] = kernel;
    }
    entries.push_back(entry_for(result, report, std::move(kernels)));
  }
  return entries;
}

bool is_journal(const Path& path) { return path.extension() == extension; }

Report read_journal(const Path& path) {
  Report report;
  std::map<std::string, size_t> index;
  for (Report& entry : read_entries(path)) {
    CaseResult result = std::move(entry.cases.front());
    entry.cases = std::move(report.cases);
    entry.kernels.merge(report.kernels);
    report = std::move(entry);
    const size_t at = index.try_emplace(result.id, report.cases.size()).first->second;
    report.cases.resize(index.size());
    report.cases[at] = std::move(result);
  }
  report.incomplete_reasons = {
      fmt::format("the {} has not finished", report.command == "tune" ? "tuning" : "sweep")};
  conclude(report);
  return report;
}

}  // namespace kg
