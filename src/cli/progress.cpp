#include "cli/progress.hpp"

#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/process.hpp"

namespace kg {
namespace {

constexpr double log_interval_s = 10;
constexpr double redraw_interval_s = 0.05;
constexpr size_t bar_width = 20;
constexpr const char* erase_line = "\r\033[K";

std::string duration_text(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f} s", seconds);
  return seconds < 5400 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// One column a character, so that the line can be cut to fit and never wraps.
std::string in_ascii(std::string text) {
  std::erase_if(text, [](char c) { return (c & 0xC0) == 0x80; });
  for (char& c : text) c = c >= ' ' && c <= '~' ? c : '?';
  return text;
}

}  // namespace

Progress::Progress(size_t total)
    : total_(total),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb"),
      next_update_s_(on_terminal_ ? 0 : log_interval_s) {}

Progress::~Progress() {
  if (on_terminal_) std::fputs(erase_line, stderr);
}

void Progress::show(size_t done, const std::string& next_id) {
  const double elapsed = watch_.seconds();
  if (elapsed < next_update_s_) return;
  // With few cases, each is drawn, since any of them may be the one that takes long.
  next_update_s_ = elapsed + (!on_terminal_  ? log_interval_s
                              : total_ > 100 ? redraw_interval_s
                                             : 0);
  std::string text = fmt::format("{}/{}", done, total_);
  if (done > 0) text += fmt::format(", {} left", duration_text(elapsed / done * (total_ - done)));
  text += "  " + in_ascii(next_id);
  if (!on_terminal_) return spdlog::info("{}", text);
  const std::string line =
      fmt::format("[{:<{}}] {}", std::string(bar_width * done / total_, '#'), bar_width, text);
  fmt::print(stderr, "{}{}", erase_line, line.substr(0, terminal_width() - 1));
}

}  // namespace kg
