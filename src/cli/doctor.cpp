#include <fmt/format.h>
#include <unistd.h>

#include <memory>

#include "base/parallel.hpp"
#include "cli/command.hpp"
#include "commands/doctor/checkup.hpp"
#include "commands/doctor/peaks.hpp"
#include "commands/environment.hpp"

namespace kg {
namespace {

// Each part is printed as soon as it is known, since some take seconds.
void print(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

void print_row(std::string_view name, std::string_view text) {
  print(fmt::format("  {:<22}{}\n", name, text));
}

void print_peak(std::string_view name, std::string_view unit, double (*peak)(int)) {
  const int cores = available_cores();
  std::string text = fmt::format("{:.1f} {} on one thread", peak(1), unit);
  if (cores > 1) text += fmt::format(", {:.1f} on {}", peak(cores), cores);
  print_row(name, text);
}

void print_noise(const Timing& timing) {
  const SideTiming& side = timing.candidate;
  print_row("timing noise",
            fmt::format("the quartiles of a {:.2g} ms kernel's times are {:.2g}% apart",
                        side.median_ms, 100 * (side.q3_ms - side.q1_ms) / side.median_ms));
  const Interval interval = timing.round.speedup_interval.value_or(Interval());
  print_row("against itself",
            fmt::format("{}, with a speed-up between {:.3f} and {:.3f} after {} pairs",
                        name_of(timing.verdict.value_or(TimingVerdict::inconclusive)), interval.low,
                        interval.high, timing.round.samples.size()));
}

int run_doctor(const RunOptions& options) {
  Params environment = describe_environment(".");
  print("kernels\n");
  for (const LanguageCheck& check : check_languages(options, environment))
    print_row(check.language, (check.works ? "yes: " : "no: ") + check.detail);
  print("\nmachine\n");
  for (const auto& [name, value] : environment) print_row(name, to_string(value));
  print("\nmeasured on the CPU\n");
  print_peak("memory bandwidth", "GB/s", peak_gbytes_per_second);
  print_peak("f32 arithmetic peak", "GFLOP/s", peak_gflops);
  const std::optional<Timing> timing = time_against_itself(options);
  if (timing) print_noise(*timing);
  if (!timing) print_row("timing noise", "not measured: a builtin kernel failed here");
  return timing ? 0 : 1;
}

}  // namespace

Action declare_doctor(Arguments& arguments) {
  const auto options = std::make_shared<RunOptions>();
  options->threads = available_cores();
  arguments.option("--python", "PROGRAM", store(options->python),
                   "The interpreter for Python kernels (default: the active one)");
  return [options] { return run_doctor(*options); };
}

}  // namespace kg
