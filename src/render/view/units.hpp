// Formats numbers as people read them: about three digits, in a unit that suits.
#pragma once

#include <string>

#include "render/view/document.hpp"

namespace kg::view {

std::string format_time(double milliseconds);
std::string format_bytes(double bytes);
std::string format_error(double error);
std::string format_speedup(double speedup);
std::string format_number(double number);

// "1 case", "2 cases"
std::string count_of(size_t count, std::string_view noun);

// Empty when the number is absent.
Cell number_cell(std::optional<double> number, std::string (*format)(double),
                 Tone tone = Tone::plain);
// Around a speed-up. Empty when it says nothing.
Cell interval_cell(const std::optional<Interval>& interval);

}  // namespace kg::view
