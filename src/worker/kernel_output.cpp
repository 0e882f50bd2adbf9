#include "worker/kernel_output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "base/safe_text.hpp"

namespace kg {
namespace {

// A kernel that prints in every call would otherwise bury the results.
constexpr size_t max_forwarded_bytes = 64 << 10;
constexpr size_t recent_bytes = 1500;

}  // namespace

KernelOutput::KernelOutput(Descriptor pipe) : pipe_(std::move(pipe)) {
  ::fcntl(fd(), F_SETFL, O_NONBLOCK);
}

void KernelOutput::start_request(std::string label) {
  label_ = std::move(label);
  recent_.clear();
}

bool KernelOutput::read() {
  std::array<char, 65536> block;  // as much as a pipe holds
  const ssize_t count = ::read(fd(), block.data(), block.size());
  if (count <= 0) return count < 0;
  const std::string_view text(block.data(), count);
  unfinished_ += text;
  size_t start = 0;
  for (size_t end = 0; (end = unfinished_.find('\n', start)) != std::string::npos; start = end + 1)
    forward(std::string_view(unfinished_).substr(start, end - start));
  unfinished_.erase(0, start);
  if (unfinished_.size() > max_forwarded_bytes) flush();

  recent_ += text;
  // Between words, so that what is left of a secret is whole and can be hidden.
  if (recent_.size() > recent_bytes)
    recent_.erase(0, recent_.find_first_of(" \n", recent_.size() - recent_bytes));
  return true;
}

void KernelOutput::flush() {
  if (!unfinished_.empty()) forward(std::exchange(unfinished_, {}));
}

void KernelOutput::forward(std::string_view line) {
  if (forwarded_bytes_ >= max_forwarded_bytes) return;
  std::string text = fmt::format("[{}] {}\n", printable(label_), line);
  forwarded_bytes_ += text.size();
  if (forwarded_bytes_ >= max_forwarded_bytes)
    text += "kernelgate: further output of this kernel is not shown\n";
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace kg
