#include "worker/fork_server.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "base/text.hpp"
#include "worker/channel.hpp"

namespace kg {
namespace {

// For importing a framework from a cold network disk.
constexpr int most_wait_ms = 600'000;
// Kernels with other variables need another, and each may hold a framework.
constexpr size_t most_servers = 6;

class ForkServer {
 public:
  explicit ForkServer(const Process& process) : ForkServer(process, socket_pair()) {}

  std::optional<pid_t> fork(const std::vector<std::string>& words, std::span<const int> streams) {
    // The worker's own parent ends at once, which leaves it to us.
    if (has_failed_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return std::nullopt;
    std::optional<std::string> reply;
    pollfd readable{channel_.fd(), POLLIN, 0};
    bool is_open = channel_.send(join(words, std::string_view("\0", 1)), streams);
    while (is_open && !(reply = channel_.take_message()))
      is_open = ::poll(&readable, 1, most_wait_ms) != 0 && channel_.receive_some();
    ::prctl(PR_SET_CHILD_SUBREAPER, 0);
    has_failed_ = !reply;
    if (reply) return std::stoi(*reply);
    group_.kill();
    return std::nullopt;
  }

 private:
  ForkServer(const Process& process, std::pair<Descriptor, Descriptor> sockets)
      : channel_(std::move(sockets.first)) {
    group_.spawn(process, {-1, -1, -1, sockets.second.get()});
  }

  Channel channel_;
  ProcessGroup group_;
  bool has_failed_ = false;
};

}  // namespace

std::optional<pid_t> fork_worker(const Loadable& loadable, const Process& process,
                                 const ProcessGroup& group, const std::vector<int>& streams) {
  if (loadable.fork_server == 0 || !loadable.wrapper.empty()) return std::nullopt;
  const std::vector<std::string>& command = loadable.command;
  Process server{.arguments = {command.at(0), command.at(1), "--fork-server"}, .env = process.env};
  server.env.erase(helper_variable);
  const bool on_cuda = std::ranges::count(command, "--cuda") > 0;

  std::vector<std::string> words{std::to_string(group.id()),
                                 std::filesystem::current_path() / process.folder,
                                 variable(helper_variable, process.env), loadable.target};
  words.insert(words.end(), command.begin() + 2, command.end());

  static std::mutex mutex;
  using Key = std::tuple<std::string, Variables, bool, int>;
  static std::list<std::pair<Key, ForkServer>> servers;  // the most recently used first
  const std::lock_guard lock(mutex);
  const Key key{command[0], server.env, on_cuda, loadable.fork_server};
  const auto known = std::ranges::find(servers, key, &std::pair<Key, ForkServer>::first);
  if (known != servers.end()) {
    servers.splice(servers.begin(), servers, known);
  } else {
    if (servers.size() == most_servers) servers.pop_back();
    servers.emplace_front(key, server);
  }
  return servers.front().second.fork(words, std::span(streams).subspan(2));
}

}  // namespace kg
