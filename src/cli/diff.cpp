#include <algorithm>
#include <future>
#include <memory>

#include "base/text.hpp"
#include "cli/result_files.hpp"
#include "render/view/results_view.hpp"
#include "report/summary.hpp"

namespace kg {
namespace {

struct DiffArguments : ResultFiles {
  Path before;
  Path after;
  DiffOptions options;
};

ChangeKind parse_change_kind(std::string_view text) {
  const auto names = change_kind_names();
  const auto found = std::ranges::find(names, lowercase(trim(text)));
  if (found == names.end()) {
    throw Error(R"(no change is called "{}"; did you mean "{}"?)", text, nearest(text, names));
  }
  return static_cast<ChangeKind>(found - names.begin());
}

void declare_options(Arguments& arguments, DiffOptions& options) {
  using Text = const std::string&;
  const auto repeated =
      std::bind_front(declare_repeated, std::ref(arguments), std::ref(options.repro_flags));
  arguments.options("--only", "GLOB", append_to(options.only), "Select cases by id");
  arguments.flag("--unpaired-timing", options.unpaired_timing,
                 "Let raw times count as a regression even if they have not doubled");
  repeated(
      "--max-slowdown", "P", [&options](Text text) { options.max_slowdown = parse_percent(text); },
      "Percent tolerated beyond the spread (2 for speed-ups, 5 for raw times, 10 with no spread)");
  repeated(
      "--max-error-growth", "FACTOR",
      [&options](Text text) { options.max_error_growth = parse_number(text, 1); },
      "How many times larger an error may get (2)");
  const auto take_kinds = [&options](Text text) {
    for (Text kind : split(text, ',')) options.fail_on.push_back(parse_change_kind(kind));
  };
  repeated("--fail-on", "KIND,...", take_kinds,
           "Count these changes as regressions too: digest_changed, removed, ...");
}

}  // namespace

Action declare_diff(Arguments& arguments) {
  const auto given = std::make_shared<DiffArguments>();
  arguments.option("old", "FILE", store(given->before), "The earlier result file");
  arguments.option("new", "FILE", store(given->after), "The later one");
  declare_options(arguments, given->options);
  given->declare(arguments);
  return [given] {
    given->protect({given->before, given->after});
    const auto load = [&](const Path& file) { return given->loader.load_results(file); };
    // Two threads cannot share the standard input.
    std::future<ResultSet> later = std::async(
        given->before == "-" ? std::launch::deferred : std::launch::async, load, given->after);
    const ResultSet before = load(given->before);
    const ResultSet after = later.get();
    const Diff diff = diff_results(before, after, given->options);
    given->outputs.publish(view::view_of(diff));
    return exit_code(diff.status);
  };
}

}  // namespace kg
