#include "resolve/tool.hpp"

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace kg {

std::string run_tool(const Process& process, const std::string& description) {
  ProcessResult result = run_process(process);
  if (result.ok()) return std::move(result.out);
  const std::string words =
      without_values(std::string(trim(result.err.empty() ? result.out : result.err)), process.env);
  if (result.timed_out) {
    throw Error("{} took more than {} s (see --compile-timeout)\n{}", description,
                process.timeout_s, words);
  }
  throw ToolFailed("{} failed with status {}:\n{}", description, result.status, words);
}

}  // namespace kg
