#include "commands/sweep.hpp"

#include <memory>

#include "base/text.hpp"
#include "cli/run_command.hpp"
#include "report/shards.hpp"

namespace kg {
namespace {

struct Options : RunCommand {
  std::optional<Shard> shard;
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
  options->declare_resume(arguments);
  options->outputs.declare(arguments);
  return [options] {
    return options->execute([&](std::span<const Case> cases, const RunHooks& hooks) {
      const bool keeps_others = options->resume && !options->flags.suite.only.empty();
      const std::vector<Case> whole =
          keeps_others ? whole_suite(options->flags) : std::vector<Case>();
      return sweep("sweep", options->flags.run, cases, {options->shard, whole}, hooks);
    });
  };
}

}  // namespace kg
