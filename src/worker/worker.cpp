#include "worker/worker.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "worker/fork_server.hpp"

namespace kg {
namespace {

// How often a long call is checked for its time and memory.
constexpr int watch_interval_ms = 25;
constexpr double wrapper_grace_s = 30;
constexpr double backtrace_grace_s = 2;

}  // namespace

Process process_for(const Loadable& loadable) {
  Process process{.arguments = loadable.command, .env = loadable.env, .folder = loadable.folder};
  if (process.arguments.empty()) process.arguments = {resource_folder() / "kernelgate-worker"};
  process.arguments.insert(process.arguments.begin(), loadable.wrapper.begin(),
                           loadable.wrapper.end());
  process.env[resource_folder_variable] = resource_folder();
  return process;
}

Worker::Worker(const Loadable& loadable) : Worker(loadable, socket_pair()) {}

Worker::Worker(const Loadable& loadable, std::pair<Descriptor, Descriptor> sockets)
    : is_wrapped_(!loadable.wrapper.empty()),
      channel_(std::move(sockets.first)),
      last_words_(shared_memory("last words", sizeof(LastWords))) {
  ::lseek(last_words_.get(), 0, SEEK_END);
  const Process process = process_for(loadable);
  Pipe output;
  const int printed = output.writer.get();
  const std::vector streams{-1, printed, printed, sockets.second.get(), last_words_.get()};
  const std::optional<pid_t> forked = fork_worker(loadable, process, *group_, streams);
  pid_ = forked ? *forked : group_->spawn(process, streams);
  statm_ = ProcFile(fmt::format("/proc/{}/statm", pid_));
  output_ = KernelOutput(std::move(output.reader));
}

Reply Worker::request(Request request, const Limits& limits, std::span<const int> arenas) {
  send(std::move(request), arenas);
  return receive(limits);
}

void Worker::send(Request request, std::span<const int> arenas) {
  if (!is_alive()) return;
  is_loading_ = std::holds_alternative<LoadRequest>(request);
  asked_at_ = std::chrono::system_clock::now();
  output_.start_request(case_id.empty() ? role_ : role_ + " " + case_id);
  resume();
  channel_.send(serialize(AddressedRequest{role_, std::move(request)}),
                arenas);  // a dead worker shows in the wait
}

Reply Worker::receive(const Limits& limits) {
  if (!is_alive())
    return {.failure = FindingKind::crash, .spoiled = true, .message = "its worker has died"};
  Reply reply;
  try {
    reply = await_reply(limits);
  } catch (const Error& error) {
    return remains().reply(FindingKind::crash,
                           fmt::format("corrupted its worker, which sent {}", error.what()));
  }
  output_.flush();
  if (reply.spoiled) kill();
  if (reply.state) state_ = *reply.state;
  if (is_loading_ && is_alive()) memory_when_loaded_ = private_bytes_in(statm_.read());
  if (on_loaded_[role_] && (!reply.loaded.empty() || reply.unloaded_unseen))
    on_loaded_[role_]({std::move(reply.loaded), reply.unloaded_unseen, is_loading_, asked_at_});
  return reply;
}

Reply Worker::await_reply(const Limits& limits) {
  const Stopwatch watch;
  double next_check_ms = watch_interval_ms;
  std::array<pollfd, 2> sources{{{channel_.fd(), POLLIN, 0}, {output_.fd(), POLLIN, 0}}};
  for (;;) {
    const bool hung_up = sources[0].fd < 0;
    if (::poll(sources.data(), sources.size(), hung_up ? 1 : watch_interval_ms) > 0) {
      if (sources[1].revents != 0 && !output_.read()) sources[1].fd = -1;
      if (sources[0].revents != 0 && !channel_.receive_some()) sources[0].fd = -1;
      if (const auto message = channel_.take_message()) return parse_reply(*message);
    }
    if (!hung_up && watch.milliseconds() < next_check_ms) continue;
    next_check_ms = watch.milliseconds() + watch_interval_ms / 2.0;
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == pid_) return remains().after_death(status);
    if (watch.seconds() > limits.seconds) {
      ::syscall(SYS_tgkill, pid_, busy_thread(), SIGABRT);  // for a backtrace
      await_end(backtrace_grace_s);
      return remains().reply(FindingKind::timeout,
                             fmt::format("did not return within {:g} s", limits.seconds));
    }
    if (private_bytes_in(statm_.read()) - memory_when_loaded_ > limits.memory_bytes) {
      return remains().reply(FindingKind::out_of_memory,
                             fmt::format("used more than {}", format_bytes(limits.memory_bytes)));
    }
  }
}

// Where one thread spins, the others only wait for it.
pid_t Worker::busy_thread() const {
  for (const pid_t thread : threads()) {
    const std::string status =
        ProcFile(fmt::format("/proc/{}/task/{}/status", pid_, thread)).read();
    if (status.find("State:\tR") != std::string::npos) return thread;
  }
  return pid_;
}

void Worker::await_end(double most_seconds) {
  for (const Stopwatch watch;
       ::waitpid(pid_, nullptr, WNOHANG) == 0 && watch.seconds() < most_seconds;) {
    output_.read();
    ::poll(nullptr, 0, 2);
  }
}

Remains Worker::remains() {
  kill();
  output_.read();
  output_.flush();
  return {last_words_, output_.recent()};
}

void Worker::kill() {
  if (is_alive() && is_wrapped_) {
    resume();
    ::shutdown(channel_.fd(), SHUT_RDWR);
    await_end(wrapper_grace_s);
  }
  group_.reset();
}

void Worker::pause() {
  if (!is_alive() || std::exchange(paused_, true)) return;
  ::kill(pid_, SIGSTOP);
  siginfo_t stopped{};
  ::waitid(P_PID, pid_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

void Worker::resume() {
  if (!is_alive() || !std::exchange(paused_, false)) return;
  // We hold a core at this moment, so two of its threads would be woken on one of the rest, and
  // wait for each other until the next tick. Its first gets ours, and the others keep off that.
  cpu_set_t ours{};
  CPU_SET(std::max(::sched_getcpu(), 0), &ours);
  std::vector<std::pair<pid_t, cpu_set_t>> usual;
  const std::vector<pid_t> all = threads();
  for (const pid_t thread : all) {
    cpu_set_t allowed{};
    if (all.size() < 2 || ::sched_getaffinity(thread, sizeof allowed, &allowed) != 0) break;
    cpu_set_t now;
    CPU_AND(&now, &allowed, &ours);
    if (thread != pid_) CPU_XOR(&now, &allowed, &now);
    if (::sched_setaffinity(thread, sizeof now, &now) == 0) usual.emplace_back(thread, allowed);
  }
  ::kill(pid_, SIGCONT);
  for (const auto& [thread, allowed] : usual) ::sched_setaffinity(thread, sizeof allowed, &allowed);
}

std::vector<pid_t> Worker::threads() const {
  std::vector<pid_t> ids;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid_), gone), end;
       is_alive() && entry != end; entry.increment(gone)) {
    ids.push_back(std::stoi(entry->path().filename()));
  }
  return ids;
}

}  // namespace kg
