#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace fs = std::filesystem;
namespace {

constexpr size_t kOutputLimit = size_t{256} << 20;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("cannot create a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }
  Descriptor reader;
  Descriptor writer;
};

std::vector<std::string> environment_of(const Process& process) {
  Variables merged = process.env;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != text.npos) merged.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  for (const std::string& name : process.unset) merged.erase(name);
  std::vector<std::string> entries;
  entries.reserve(merged.size());
  for (const auto& [name, value] : merged) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// `streams` become descriptors 0 to 2, where -1 is /dev/null. Group 0 starts a new one.
pid_t spawn(const Process& process, const std::array<int, 3>& streams, pid_t group) {
  std::vector<std::string> arguments = process.arguments;
  std::vector<std::string> environment = environment_of(process);
  const auto program = find_program(arguments.at(0), process.env);
  if (!program) throw Error("cannot run {}: no such program", arguments[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) {
    if (streams[fd] < 0) {
      posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    }
  }
  if (!process.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, process.folder.c_str());
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int failure = posix_spawn(&pid, program->c_str(), &actions, &attributes,
                                  pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = failure;
  if (failure != 0) throw system_error("cannot run " + arguments[0]);
  return pid;
}

// A process group led by a shell that kills it when our end of a pipe closes. A parent-death
// signal would reach only the direct child, and leave a compiler's own children running.
class Group {
 public:
  Group()
      : leader_(spawn({.arguments = {"/bin/sh", "-c", "read line; kill -s KILL 0"}},
                      {lifeline_.reader.get(), -1, -1}, 0)) {}
  ~Group() {
    kill();
    while (::waitpid(-leader_, nullptr, 0) > 0 || errno == EINTR) continue;
  }

  pid_t id() const { return leader_; }
  void kill() const { ::kill(-leader_, SIGKILL); }

 private:
  Pipe lifeline_;
  pid_t leader_;
};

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
  const Group group;
  Pipe out;
  Pipe err;
  const pid_t child = spawn(process, {-1, out.writer.get(), err.writer.get()}, group.id());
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
