#include "cli/run_command.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "cli/progress.hpp"
#include "render/view/report_view.hpp"

namespace kg {
namespace {

constexpr std::string_view how_to_go_on =
    "finished cases are kept beside the report; the same command with --resume goes on";

// Stdout, a pipe or a device has no place beside it for a journal.
bool is_stream(const std::string& output) {
  std::error_code absent;
  return output == "-" || output.starts_with("/dev/fd/") || output == "/dev/stdout" ||
         std::filesystem::is_other(output, absent);
}

void explain_and_stop(int signal) {
  for (const std::string_view part : {{"\nkernelgate: stopped; "}, how_to_go_on, {"\n"}}) {
    if (::write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void explain_when_stopped() {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, explain_and_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// A run of only some cases leaves what an unfinished run had of the others.
void close(Journal& journal, const Report& report, bool is_narrowed) {
  std::set<std::string> others;
  if (is_narrowed) {
    for (const Report& entry : journal.entries()) others.insert(entry.cases.front().id);
    for (const CaseResult& result : report.cases) others.erase(result.id);
  }
  if (others.empty()) return journal.clear();
  spdlog::warn("{} earlier results are not in this report, and stay in {} for --resume",
               others.size(), journal.path().string());
}

void spare_earlier_report(Outputs& outputs) {
  std::error_code absent;
  if (!std::filesystem::exists(outputs.output(), absent)) return;
  spdlog::warn("{} is left as an earlier run wrote it", outputs.output());
  outputs.leave_out_json();
}

// The error that stopped the run matters more than one in writing about it.
void publish_stopped(Outputs outputs, const Report& report, bool keeps_earlier_report) {
  if (keeps_earlier_report) spare_earlier_report(outputs);
  if (report.cases.empty()) outputs.leave_out_terminal();
  try {
    outputs.publish(view::view_of(report));
  } catch (const Error& error) {
    spdlog::warn("{}", error.what());
  }
}

}  // namespace

void RunCommand::declare_resume(Arguments& arguments) {
  keeps_journal = true;
  arguments.flag("--resume", resume,
                 "Go on from -o, keeping the cases whose kernels and definition are unchanged");
}

int RunCommand::execute(const Work& work) {
  const std::string& output = outputs.output();
  const bool has_journal = keeps_journal && !output.empty() && !is_stream(output);
  if (resume && !has_journal) throw Error("--resume needs -o FILE to go on from");
  outputs.check(flags.files);
  const std::vector<Case> cases = flags.load();
  std::optional<Journal> journal;
  if (has_journal) {
    outputs.check(std::array{journal.emplace(output).path()});
    if (!resume && !journal->is_empty())
      spdlog::warn("starting afresh; {} is kept until this run ends, and --resume goes on from it",
                   journal->path().string());
    explain_when_stopped();
  }
  const auto check_inputs = [this](std::span<const Path> files) { outputs.check(files); };
  try {
    Report report;
    with_progress([&](const OnProgress& on_progress) {
      report = work(cases, {on_progress, check_inputs, journal ? &*journal : nullptr, resume});
    });
    // A slip in --only must not cost a finished sweep.
    if (has_journal && report.cases.empty() && !report.shard) spare_earlier_report(outputs);
    outputs.publish(view::view_of(report));
    if (journal) close(*journal, report, !flags.suite.only.empty());
    return exit_code_of(report);
  } catch (const Error& error) {
    if (const auto* stopped = dynamic_cast<const RunStopped*>(&error))
      publish_stopped(outputs, stopped->report(), has_journal);
    if (!journal || journal->is_empty()) throw;
    throw Error("{}\n{}", error.what(), how_to_go_on);
  }
}

}  // namespace kg
