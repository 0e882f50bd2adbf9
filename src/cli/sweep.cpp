#include "commands/sweep.hpp"

#include <memory>

#include "base/text.hpp"
#include "cli/run_command.hpp"
#include "commands/night/night.hpp"
#include "report/shards.hpp"

namespace kg {
namespace {

struct Options : RunCommand {
  std::optional<Shard> shard;
  std::optional<Path> history;
  bool resets_baselines = false;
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

// None if a case that is not selected is faulty. Its results then stay in the journal.
std::vector<Case> whole_suite(const RunFlags& flags) {
  SuiteOptions options = flags.suite;
  options.only.clear();
  try {
    return load_suite(flags.files, options).cases;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Action declare_sweep(Arguments& arguments) {
  const auto options = std::make_shared<Options>();
  options->flags.declare(arguments);
  arguments.option(
      "--shard", "I/N",
      [shard = &options->shard](const std::string& text) { *shard = parse_shard(text); },
      "Run part I of N, from 1; `merge` joins the parts");
  arguments.option(
      "--history", "DIR", store(options->history),
      "A night: gate each case against its baseline revision, and add the report here");
  arguments.flag("--reset-baselines", options->resets_baselines,
                 "With --history: start the selected cases afresh from this commit");
  options->declare_resume(arguments);
  options->outputs.declare(arguments);
  return [options] {
    const RunFlags& flags = options->flags;
    if (options->resets_baselines && !options->history)
      throw Error("--reset-baselines needs --history");
    return options->execute([&](std::span<const Case> cases, const RunHooks& hooks) {
      if (const std::optional<Path>& history = options->history) {
        return sweep_night(
            {*history, options->resets_baselines, flags.files, flags.suite, options->shard},
            flags.run, cases, hooks);
      }
      const bool keeps_others = options->resume && !flags.suite.only.empty();
      const std::vector<Case> whole = keeps_others ? whole_suite(flags) : std::vector<Case>();
      return sweep("sweep", flags.run, cases, {options->shard, whole}, hooks);
    });
  };
}

}  // namespace kg
