#include "cli/progress.hpp"

#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/process.hpp"

namespace kg {
namespace {

constexpr double log_interval_s = 10;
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

class Progress {
 public:
  Progress() {
    if (on_terminal_) spdlog::set_pattern(fmt::format("{}kernelgate: %v", erase_line));
    draw("loading kernels");
  }
  Progress(const Progress&) = delete;
  ~Progress() { draw(""); }

  void show(size_t done, size_t total, const std::string& next_id) {
    if (done == 0) watch_ = {};  // compiling says nothing of how long cases take
    const double elapsed = watch_.seconds();
    if (!on_terminal_ && elapsed < next_log_s_) return;
    std::string text = fmt::format("{}/{}", done, total);
    if (done > 0) text += fmt::format(", {} left", duration_text(elapsed / done * (total - done)));
    text += "  " + in_ascii(next_id);
    draw(fmt::format("[{:<{}}] {}", std::string(bar_width * done / total, '#'), bar_width, text));
    if (on_terminal_) return;
    spdlog::info("{}", text);
    next_log_s_ = elapsed + log_interval_s;
  }

 private:
  void draw(const std::string& line) const {
    if (!on_terminal_) return;
    std::fprintf(stderr, "%s%s", erase_line, line.substr(0, terminal_width() - 1).c_str());
  }

  bool on_terminal_ = ::isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb";
  Stopwatch watch_;
  double next_log_s_ = log_interval_s;
};

}  // namespace

void with_progress(const std::function<void(const OnProgress&)>& work) {
  Progress progress;
  work(std::bind_front(&Progress::show, &progress));
}

}  // namespace kg
