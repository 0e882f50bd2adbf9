#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/process_group.hpp"
#include "base/text.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

constexpr size_t kOutputLimit = size_t{256} << 20;

// Waits briefly for output on either pipe and appends it. Returns whether there was any.
bool read_some(std::array<pollfd, 2>& pipes, ProcessResult& result, int wait_ms) {
  if (::poll(pipes.data(), pipes.size(), wait_ms) <= 0) return false;
  std::array<char, 65536> block;
  for (size_t i = 0; i < pipes.size(); ++i) {
    if (pipes[i].revents == 0) continue;
    std::string& text = i == 0 ? result.out : result.err;
    const ssize_t count = ::read(pipes[i].fd, block.data(), block.size());
    if (count == 0) pipes[i].fd = -1;
    if (count > 0 && text.size() < kOutputLimit) text.append(block.data(), count);
  }
  return true;
}

}  // namespace

ProcessResult run_process(const Process& process) {
  const Stopwatch watch;
  const ProcessGroup group;
  Pipe out;
  Pipe err;
  const pid_t child = group.spawn(process, {-1, out.writer.get(), err.writer.get()});
  out.writer = Descriptor();
  err.writer = Descriptor();

  ProcessResult result;
  std::array<pollfd, 2> pipes = {{{out.reader.get(), POLLIN}, {err.reader.get(), POLLIN}}};
  int status = 0;
  // The child's exit ends the wait, not the pipes': something in the background may hold them.
  while (::waitpid(child, &status, WNOHANG) == 0) {
    read_some(pipes, result, pipes[0].fd < 0 && pipes[1].fd < 0 ? 1 : 50);
    result.timed_out = watch.seconds() > process.timeout_s;
    if (result.timed_out) ::kill(child, SIGKILL);
  }
  group.kill();
  while (read_some(pipes, result, 0) && watch.seconds() < process.timeout_s + 1) continue;
  result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  result.timed_out = result.timed_out && result.status != 0;
  return result;
}

std::string variable(const std::string& name, const Variables& env) {
  if (const auto found = env.find(name); found != env.end()) return found->second;
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::optional<Path> find_program(const std::string& name, const Variables& env) {
  const std::string search = variable("PATH", env);
  std::vector<std::string> folders = split(search.empty() ? "/usr/bin:/bin" : search, ':');
  if (name.find('/') != name.npos) folders = {""};
  for (const std::string& folder : folders) {
    const Path program = Path(folder) / name;
    std::error_code unreadable;
    if (fs::is_regular_file(program, unreadable) && ::access(program.c_str(), X_OK) == 0) {
      return fs::absolute(program);
    }
  }
  return std::nullopt;
}

}  // namespace kg
