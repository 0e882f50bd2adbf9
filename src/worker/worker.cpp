#include "worker/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "worker/fork_server.hpp"

namespace kg {
namespace {

// How often a long call is checked for its time and memory.
constexpr int watch_interval_ms = 25;
// A kernel that prints in every call would otherwise bury the results.
constexpr size_t max_forwarded_bytes = 64 << 10;
constexpr double wrapper_grace_s = 30;
constexpr size_t quoted_output_bytes = 1500;

// glibc has them only from 2.32.
std::string signal_name(int signal) {
  static const std::map<int, std::string> names{
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},  {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},  {SIGPIPE, "SIGPIPE"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},  {SIGTERM, "SIGTERM"},
      {SIGTRAP, "SIGTRAP"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal);
}

}  // namespace

Worker::Worker(const Loadable& loadable) : Worker(loadable, socket_pair()) {}

Worker::Worker(const Loadable& loadable, std::pair<Descriptor, Descriptor> sockets)
    : is_wrapped_(!loadable.wrapper.empty()),
      channel_(std::move(sockets.first)),
      last_words_(::memfd_create("last words", MFD_CLOEXEC)) {
  if (::ftruncate(last_words_.get(), sizeof(LastWords)) != 0)
    throw system_error("cannot share memory");
  Process process{.arguments = loadable.command, .env = loadable.env, .folder = loadable.folder};
  if (process.arguments.empty()) process.arguments = {resource_folder() / "kernelgate-worker"};
  process.arguments.insert(process.arguments.begin(), loadable.wrapper.begin(),
                           loadable.wrapper.end());
  process.env[resource_folder_variable] = resource_folder();
  Pipe output;
  const int printed = output.writer.get();
  const std::vector streams{-1, printed, printed, sockets.second.get(), last_words_.get()};
  const std::optional<pid_t> forked = fork_worker(loadable, process, *group_, streams);
  pid_ = forked ? *forked : group_->spawn(process, streams);
  statm_ = ProcFile(fmt::format("/proc/{}/statm", pid_));
  output_ = std::move(output.reader);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
}

Reply Worker::request(Request request, const Limits& limits, std::span<const int> arenas) {
  send(std::move(request), arenas);
  return receive(limits);
}

void Worker::send(Request request, std::span<const int> arenas) {
  if (!is_alive()) return;
  is_loading_ = std::holds_alternative<LoadRequest>(request);
  asked_at_ = std::chrono::system_clock::now();
  recent_output_.clear();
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
    return put_down(FindingKind::crash,
                    fmt::format("corrupted its worker, which sent {}", error.what()));
  }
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
  std::array<pollfd, 2> sources{{{channel_.fd(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
  for (;;) {
    const bool hung_up = sources[0].fd < 0;
    if (::poll(sources.data(), sources.size(), hung_up ? 1 : watch_interval_ms) > 0) {
      if (sources[1].revents != 0 && !forward_output()) sources[1].fd = -1;
      if (sources[0].revents != 0 && !channel_.receive_some()) sources[0].fd = -1;
      if (const auto message = channel_.take_message()) return parse_reply(*message);
    }
    if (!hung_up && watch.milliseconds() < next_check_ms) continue;
    next_check_ms = watch.milliseconds() + watch_interval_ms / 2.0;
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == pid_) return post_mortem(status);
    if (watch.seconds() > limits.seconds) {
      return put_down(FindingKind::timeout,
                      fmt::format("did not return within {:g} s", limits.seconds));
    }
    if (private_bytes_in(statm_.read()) - memory_when_loaded_ > limits.memory_bytes) {
      return put_down(FindingKind::out_of_memory,
                      fmt::format("used more than {}", format_bytes(limits.memory_bytes)));
    }
  }
}

bool Worker::forward_output() {
  std::array<char, 65536> block;  // as much as a pipe holds
  const ssize_t count = ::read(output_.get(), block.data(), block.size());
  if (count <= 0) return count < 0;
  const std::string_view text(block.data(), count);
  if (forwarded_bytes_ < max_forwarded_bytes) {
    std::fwrite(text.data(), 1, text.size(), stderr);
    forwarded_bytes_ += text.size();
    if (forwarded_bytes_ >= max_forwarded_bytes)
      std::fputs("\nkernelgate: further output of this kernel is not shown\n", stderr);
  }
  recent_output_ += text;
  if (recent_output_.size() > quoted_output_bytes) {
    // Between words, so that what is left of a secret is whole and can be hidden.
    const size_t excess = recent_output_.size() - quoted_output_bytes;
    recent_output_.erase(0, recent_output_.find_first_of(" \n", excess));
  }
  return true;
}

Reply Worker::post_mortem(int status) {
  if (WIFEXITED(status)) {
    return put_down(FindingKind::crash,
                    fmt::format("ended its process with exit status {}", WEXITSTATUS(status)));
  }
  const int signal = WTERMSIG(status);
  if (signal == SIGKILL) {
    return put_down(FindingKind::out_of_memory,
                    "was killed by SIGKILL, as the system does when memory runs out");
  }
  const std::string died = fmt::format("died of {} ({})", signal_name(signal), ::strsignal(signal));
  LastWords words{};
  const bool spoke = ::pread(last_words_.get(), &words, sizeof words - 1, 0) > 0 &&
                     words.text[0] != 0 &&
                     static_cast<size_t>(words.kind) < finding_kind_names().size();
  if (!spoke) return put_down(FindingKind::crash, died);
  return put_down(words.kind,
                  words.kind == FindingKind::crash ? died + ": " + words.text : words.text);
}

Reply Worker::put_down(FindingKind kind, std::string message) {
  kill();
  forward_output();
  if (const std::string_view printed = trim(recent_output_); !printed.empty()) {
    message += fmt::format("\nit last printed: {}", printed);
  }
  return {.failure = kind, .spoiled = true, .message = std::move(message)};
}

void Worker::kill() {
  if (is_alive() && is_wrapped_) {
    resume();
    ::shutdown(channel_.fd(), SHUT_RDWR);
    for (const Stopwatch watch;
         ::waitpid(pid_, nullptr, WNOHANG) == 0 && watch.seconds() < wrapper_grace_s;) {
      forward_output();
      ::poll(nullptr, 0, watch_interval_ms);
    }
  }
  group_.reset();
}

void Worker::mute() { forwarded_bytes_ = max_forwarded_bytes; }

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
