#include "run/resolve/tool.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

// A compiler's first words matter most, and a build's last.
std::string abridged(std::string_view text) {
  constexpr size_t kEachEnd = 6000;
  if (text.size() <= 2 * kEachEnd) return std::string(text);
  const size_t head = std::min(text.rfind('\n', kEachEnd), kEachEnd);
  const size_t tail = text.find('\n', text.size() - kEachEnd);
  return fmt::format("{}\n[...]{}", text.substr(0, head), text.substr(std::min(tail, text.size())));
}

}  // namespace

std::string run_tool(const Process& process, const std::string& description) {
  ProcessResult result = run_process(process);
  if (result.ok()) return std::move(result.out);
  const std::string words = abridged(trim(result.err.empty() ? result.out : result.err));
  if (result.timed_out) {
    throw Error("{} took more than {} s (see --compile-timeout)\n{}", description,
                process.timeout_s, words);
  }
  throw Error("{} failed with status {}:\n{}", description, result.status, words);
}

}  // namespace kg
