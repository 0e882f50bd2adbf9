#include "cli/run_flags.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "resolve/former_files.hpp"
#include "resolve/git.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

double parse_seconds(const std::string& text) {
  return parse_number(text.ends_with('s') ? text.substr(0, text.size() - 1) : text, 0);
}

double parse_timeout(const std::string& text) {
  const double seconds = parse_seconds(text);
  if (seconds == 0) throw Error("expected more than 0 seconds");
  return seconds;
}

// 512M, 2GiB, 1.5GB or plain bytes; a unit is always a power of 1024.
int64_t parse_bytes(const std::string& text) {
  const size_t unit_at = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = lowercase(trim(text.substr(unit_at)));
  constexpr std::string_view prefixes = "bkmgt";
  const size_t power = unit.empty() ? 0 : prefixes.find(unit.front());
  const std::string rest = unit.empty() ? "" : unit.substr(1);
  if (unit_at == 0 || power == std::string_view::npos ||
      (!rest.empty() && rest != "b" && rest != "ib")) {
    throw Error("expected a size such as 512M or 2GiB but got \"{}\"", text);
  }
  return static_cast<int64_t>(
      std::min(std::ldexp(parse_number(text.substr(0, unit_at), 0), 10 * power), 0x1p62));
}

// A name that the clone does not know is left for the error that explains it.
void fetch_base(std::span<const Path> files, const std::string& base) {
  for (const Path& file : files) {
    const std::optional<Path> work_tree = work_tree_of(real_path(file));
    if (!work_tree) continue;
    const std::string known = find_commit(*work_tree, base);
    if (!known.empty() || is_hash(base)) fetch_commit(*work_tree, known.empty() ? base : known);
  }
}

}  // namespace

void add_kinds(std::vector<FindingKind>& kinds, const std::string& list) {
  for (const std::string& name : split(list, ',')) {
    const auto kind = parse_finding_kind(name);
    if (!kind) {
      throw Error(R"(unknown kind "{}"; the nearest is "{}")", name,
                  nearest(name, finding_kind_names()));
    }
    kinds.push_back(*kind);
  }
}

RunFlags::RunFlags() {
  run.threads = available_cores();
  suite.former_files = former_files;
}

void RunFlags::declare(Arguments& arguments) {
  using Text = const std::string&;
  const auto repeated =
      std::bind_front(declare_repeated, std::ref(arguments), std::ref(run.repro_flags));
  arguments.options("cases", "FILE", append_to(files), "Case files");
  declare_judging(arguments);
  repeated("--candidate", "KERNEL", store(suite.candidate), "Replace the candidate in every case");
  repeated("--base", "REV", store(suite.base),
           "Take each original from its candidate at this git revision");
  arguments.flag("--fetch", fetches_,
                 "Fetch the --base commit, and its submodules', if this clone lacks them");
  repeated(
      "--max-slowdown", "P", [this](Text text) { run.max_slowdown = parse_percent(text); },
      "The slowdown tolerated, in percent (default 2)");
  repeated(
      "--max-memory-growth", "P",
      [this](Text text) { run.max_memory_growth = parse_percent(text); },
      "Fail a candidate whose peak memory is over P percent more than the original's");
  arguments.flag("--no-accepted", run.ignores_accepted, "Ignore the accepted slowdowns");
  arguments.option(
      "--jobs", "N",
      [this](Text text) { run.jobs = std::min<int64_t>(parse_integer(text, 1), 256); },
      "Validate N cases at once; each is still timed alone (default 1)");
  arguments.option("--save", "DIR", store(run.save),
                   "Keep the tensors here, for verify, and those of each failing call");
  arguments.option("--probe", "NAME", store(run.probe), "Try this probe before the others");
  arguments.options("--neighbour", "CHANGES", append_to(run.neighbours),
                    "Check this neighbour before any others, such as 'cols=3, x transposed'");
}

void RunFlags::declare_judging(Arguments& arguments) {
  using Text = const std::string&;
  const auto repeated =
      std::bind_front(declare_repeated, std::ref(arguments), std::ref(run.repro_flags));
  arguments.options("--only", "GLOB", append_to(suite.only), "Select cases by id; * and ? match");
  arguments.options("--set", "NAME=VALUE", append_to(suite.set), "Override a param");
  arguments.option(
      "--seed", "N", [this](Text text) { suite.seed = parse_integer(text, 0); },
      "Override every case's seed");
  repeated(
      "--nan", "propagate|ignore",
      [this](Text text) {
        suite.ignores_nan = parse_choice(text, {"propagate", "ignore"}) == 1;
      },
      "Whether a kernel must carry a NaN through, whatever the cases say");
  repeated("--original", "KERNEL", store(suite.original), "Replace the original in every case");

  repeated(
      "--device", "cpu|cuda[:N]", [this](Text text) { run.device = parse_device(text); },
      "Where kernels run, whatever the cases say");
  repeated(
      "--threads", "N",
      [this](Text text) { run.threads = std::min<int64_t>(parse_integer(text, 1), 1 << 16); },
      "Threads for CPU kernels (default: every core)");
  repeated("--python", "PROGRAM", store(run.python),
           "The interpreter for Python kernels (default: the active one)");
  repeated(
      "--timeout", "S", [this](Text text) { run.timeout_s = parse_timeout(text); },
      "Seconds for one call (default 60)");
  repeated(
      "--compile-timeout", "S",
      [this](Text text) {
        run.compile_timeout_s = parse_timeout(text);
        has_compile_timeout = true;
      },
      "Seconds for compiling, for prepare and for the first call (default 600)");
  repeated(
      "--memory-limit", "SIZE", [this](Text text) { run.memory_limit = parse_bytes(text); },
      "Memory that a kernel may use beyond its tensors, such as 2G");

  arguments.flag("--no-timing", no_timing_, "Validate only");
  repeated(
      "--time-budget", "S", [this](Text text) { run.time_budget_s = parse_seconds(text); },
      "Seconds of timing for one case (default 3, and more for slow kernels)");
  arguments.flag("--explore", run.explore,
                 "Also try sizes and layouts near the declared ones, and shrink what fails");
  arguments.flag("--sanitize", run.sanitize,
                 "Also run each candidate under ASan and UBSan, or under compute-sanitizer");
  repeated(
      "--fail-on", "KIND,...", [this](Text text) { add_kinds(run.fail_on, text); },
      "Make these warnings, or inconclusive or skipped, failures");
}

std::vector<Case> RunFlags::load() {
  run.timing = !no_timing_;
  if (no_timing_) run.repro_flags.emplace_back("--no-timing");
  if (run.ignores_accepted) run.repro_flags.emplace_back("--no-accepted");
  if (run.explore) run.repro_flags.emplace_back("--explore");
  if (run.sanitize) run.repro_flags.emplace_back("--sanitize");
  if (fetches_ && suite.base) fetch_base(files, *suite.base);
  Suite loaded = load_suite(files, suite);
  if (suite.base) run.base = {*suite.base, loaded.new_ids, loaded.removed_ids, loaded.base_notes};
  return std::move(loaded.cases);
}

}  // namespace kg
