#include "base/process_group.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"

namespace kg {
namespace {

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

// Group 0 starts a new one.
pid_t spawn_in(const Process& process, const std::vector<int>& streams, pid_t group) {
  std::vector<std::string> arguments = process.arguments;
  std::vector<std::string> environment = environment_of(process);
  const auto program = find_program(arguments.at(0), process.env);
  if (!program) throw Error("cannot run {}: no such program", arguments[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const int count = static_cast<int>(streams.size());
  std::vector<Descriptor> copies;  // above the targets, so that no dup2 overwrites a later source
  for (int fd = 0; fd < count; ++fd) {
    if (streams[fd] < 0) {
      posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(::fcntl(streams[fd], F_DUPFD_CLOEXEC, count));
      posix_spawn_file_actions_adddup2(&actions, copies.back().get(), fd);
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

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("cannot create a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

ProcessGroup::ProcessGroup()
    : leader_(spawn_in({.arguments = {"/bin/sh", "-c", "trap '' HUP; read line; kill -s KILL 0"}},
                       {lifeline_.reader.get(), -1, -1}, 0)) {}

ProcessGroup::~ProcessGroup() {
  kill();
  while (::waitpid(-leader_, nullptr, 0) > 0 || errno == EINTR) continue;
}

pid_t ProcessGroup::spawn(const Process& process, const std::vector<int>& streams) const {
  return spawn_in(process, streams, leader_);
}

void ProcessGroup::kill() const { ::kill(-leader_, SIGKILL); }

}  // namespace kg
