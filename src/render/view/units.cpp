#include "render/view/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace kg::view {
namespace {

std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size < 0.1 || size >= 1e6) return fmt::format("{:.3g}", value);
  return fmt::format("{:.{}f}", value, (size < 99.95) + (size < 9.995) + (size < 0.9995));
}

std::string in_best_unit(double value, double step, std::array<std::string_view, 4> units) {
  if (!std::isfinite(value)) return fmt::format("{}", value);
  size_t unit = 0;
  for (; unit + 1 < units.size() && std::abs(value) >= 999.5; ++unit) value /= step;
  return fmt::format("{} {}", three_digits(value), units[unit]);
}

}  // namespace

std::string format_time(double milliseconds) {
  return in_best_unit(milliseconds * 1e6, 1000, {"ns", "us", "ms", "s"});
}

std::string format_bytes(double bytes) {
  if (std::abs(bytes) < 1000) return fmt::format("{:.0f} B", bytes);
  return in_best_unit(bytes, 1024, {"B", "KiB", "MiB", "GiB"});
}

std::string format_error(double error) { return error == 0 ? "0" : fmt::format("{:.2e}", error); }

std::string format_speedup(double speedup) { return three_digits(speedup) + "x"; }

std::string format_number(double number) {
  const bool whole = number == std::floor(number) && std::abs(number) < 1e15;
  return whole ? fmt::format("{:.0f}", number) : fmt::format("{:.4g}", number);
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Cell number_cell(std::optional<double> number, std::string (*format)(double), Tone tone) {
  return number ? Cell{format(*number), tone, number} : Cell{};
}

Cell interval_cell(const std::optional<Interval>& interval) {
  if (!interval || (interval->low == 0 && std::isinf(interval->high))) return {};
  if (interval->high >= 1e6)
    return {fmt::format("[{:.2g}, {:.2g}]", interval->low, interval->high), Tone::muted};
  const int decimals = 1 + (interval->low < 10) + (interval->high < 0.5);
  return {fmt::format("[{:.{}f}, {:.{}f}]", interval->low, decimals, interval->high, decimals),
          Tone::muted};
}

}  // namespace kg::view
