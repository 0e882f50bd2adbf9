#include "base/process_group.hpp"

#include <fcntl.h>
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

Path program_of(const Process& process) {
  const auto program = find_program(process.arguments.at(0), process.env);
  if (!program) throw Error("cannot run {}: no such program", process.arguments[0]);
  return *program;
}

// All that a child needs between vfork and exec, where it may not allocate.
struct Launch {
  const char* program;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const Path& folder;
  std::vector<Descriptor> streams;
  pid_t group;

  // Returns only on failure, with the cause.
  int exec() const {
    std::signal(SIGPIPE, SIG_DFL);
    if (::setpgid(0, group) != 0 || (!folder.empty() && ::chdir(folder.c_str()) != 0)) return errno;
    for (int fd = 0; fd < std::ssize(streams); ++fd) {
      if (::dup2(streams[fd].get(), fd) < 0) return errno;
    }
    ::execve(program, arguments.data(), environment.data());
    return errno;
  }
};

// Group 0 starts a new one. posix_spawn cannot change the folder before glibc 2.29.
pid_t spawn_in(const Process& process, const std::vector<int>& streams, pid_t group) {
  std::vector<std::string> arguments = process.arguments;
  std::vector<std::string> environment = environment_of(process);
  const Path program = program_of(process);

  Launch launch{
      program.c_str(), pointers_to(arguments), pointers_to(environment), process.folder, {}, group};
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  // Copies above the targets, so that no dup2 overwrites a later source.
  for (const int stream : streams) {
    launch.streams.emplace_back(::fcntl(stream < 0 ? nothing.get() : stream, F_DUPFD_CLOEXEC,
                                        static_cast<int>(streams.size())));
  }
  volatile int failure = 0;  // the child shares our memory, and we wait until it has gone on
  // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions)
  const pid_t pid = ::vfork();
  if (pid == 0) {
    failure = launch.exec();
    ::_exit(127);
  }
  // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
  if (failure != 0) {
    ::waitpid(pid, nullptr, 0);
    errno = failure;
  }
  if (pid < 0 || failure != 0) throw system_error("cannot run " + arguments[0]);
  return pid;
}

}  // namespace

void become(const Process& process) {
  std::vector<std::string> arguments = process.arguments;
  std::vector<std::string> environment = environment_of(process);
  const Path program = program_of(process);
  std::fflush(nullptr);
  if (process.folder.empty() || ::chdir(process.folder.c_str()) == 0)
    ::execve(program.c_str(), pointers_to(arguments).data(), pointers_to(environment).data());
  throw system_error("cannot run " + arguments[0]);
}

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
