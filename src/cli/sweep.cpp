#include "run/sweep.hpp"

#include <unistd.h>

#include <csignal>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/outputs.hpp"
#include "cli/progress.hpp"
#include "cli/run_flags.hpp"
#include "report/shards.hpp"
#include "report/summary.hpp"
#include "report/view/report_view.hpp"

namespace kg {
namespace {

constexpr std::string_view how_to_go_on =
    "finished cases are kept beside the report; the same command with --resume goes on";

struct Options {
  RunFlags flags;
  Outputs outputs;
  SweepOptions sweep;
};

Shard parse_shard(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) throw Error("expected I/N, such as 1/4, but got \"{}\"", text);
  const int64_t index = parse_integer(parts[0], 1);
  const int64_t count = parse_integer(parts[1], 1);
  if (index > count) throw Error("there is no part {} of {}", index, count);
  if (count > max_shards) throw Error("a sweep has at most {} shards", max_shards);
  return {static_cast<int>(index), static_cast<int>(count)};
}

// Stdout, a pipe or a device has no place beside it for a journal.
Path file_named_by(const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const bool is_stream = output == "-" || output.starts_with("/dev/fd/") ||
                         output == "/dev/stdout" || fs::is_other(output, absent);
  return is_stream ? Path() : Path(output);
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

int run_sweep(Options& options) {
  options.outputs.check(options.flags.files);
  const Path& file = options.sweep.report_file = file_named_by(options.outputs.output());
  if (options.sweep.resume && file.empty()) throw Error("--resume needs -o FILE to go on from");
  const std::vector<Case> cases = options.flags.load();
  std::optional<Sweep> sweep;
  try {
    const Report report = with_progress([&](const OnProgress& on_progress) {
      sweep.emplace(options.flags.run, cases, options.sweep);
      if (!file.empty()) explain_when_stopped();
      return sweep->run(on_progress);
    });
    options.outputs.publish(view::view_of(report));
    sweep.value().drop_journal();
    return exit_code(report.status);
  } catch (const Error& error) {
    if (!sweep || !sweep->has_journal()) throw;
    throw Error("{}\n{}", error.what(), how_to_go_on);
  }
}

}  // namespace

Action declare_sweep(Arguments& arguments) {
  const auto options = std::make_shared<Options>();
  options->flags.declare(arguments);
  arguments.option(
      "--shard", "I/N",
      [sweep = &options->sweep](const std::string& text) { sweep->shard = parse_shard(text); },
      "Run part I of N, from 1; `merge` joins the parts");
  arguments.flag("--resume", options->sweep.resume,
                 "Go on from -o, keeping the cases whose kernels and definition are unchanged");
  options->outputs.declare(arguments);
  return [options] { return run_sweep(*options); };
}

}  // namespace kg
