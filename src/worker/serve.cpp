#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "base/memory.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "device/open.hpp"
#include "worker/allocator.hpp"
#include "worker/channel.hpp"
#include "worker/loaded_libraries.hpp"
#include "worker/native_host.hpp"
#include "worker/replay.hpp"
#include "worker/session.hpp"
#include "worker/shuffle.hpp"

namespace kg {
namespace {

void add_lines(std::vector<std::string>& lines, const char* text) {
  if (text == nullptr || trim(text).empty()) return;
  for (std::string& line : split(trim(text), '\n')) lines.push_back(std::move(line));
}

// The kernel of one role.
struct Tenant {
  const kg_host* host = nullptr;
  LoadRequest loaded;
  std::optional<Session> session;
};

class Server {
 public:
  explicit Server(const kg_host& host) : first_host_(host) {}

  Reply answer(AddressedRequest addressed, std::span<const Descriptor> arenas) {
    arenas_ = arenas;
    const bool is_first = !device_;
    Request& request = addressed.request;
    turn_to(tenants_[addressed.role], request);
    Reply reply = attempt(request);
    const auto* call = std::get_if<CallRequest>(&request);
    if (is_first || std::holds_alternative<ReleaseRequest>(request) ||
        (call != nullptr && call->wants_state))
      reply.state = current_process_state(call == nullptr);
    report_libraries(reply, std::holds_alternative<LoadRequest>(request));
    if (host().loaded != nullptr) add_lines(reply.loaded, host().loaded());
    return reply;
  }

 private:
  const kg_host& host() const { return *tenant_->host; }

  const kg_host* host_for(const std::vector<std::string>& command) {
    if (command.empty()) return &native_host();
    if (tenants_.size() == 1) return &first_host_;
    std::vector<const char*> words(command.size());
    std::ranges::transform(command, words.begin(), [](auto& word) { return word.c_str(); });
    return first_host_.another(words.data(), static_cast<int>(words.size()));
  }

  void turn_to(Tenant& tenant, const Request& request) {
    if (std::exchange(tenant_, &tenant) == &tenant) return;
    if (tenant.host == nullptr) {
      tenant.host = host_for(std::get<LoadRequest>(request).command);
    } else if (host().enter != nullptr) {
      host().enter();
    } else {
      host().load(tenant.loaded.target.c_str(), tenant.loaded.symbol.c_str());
    }
  }

  Reply attempt(Request& request) {
    try {
      return std::visit([&](auto& one) { return handle(one); }, request);
    } catch (const DeviceUnavailable& error) {
      return {.unsupported = true, .spoiled = true, .message = error.what()};
    } catch (const DeviceError& error) {
      return {.failure = error.kind, .spoiled = true, .message = error.what()};
    } catch (const std::bad_alloc&) {
      return {.failure = FindingKind::out_of_memory,
              .spoiled = true,
              .message = "an allocation failed"};
    }
  }

  Reply handle(const LoadRequest& request) {
    if (!device_) device_ = open_device(request.device);
    Reply reply{.device = device_->describe()};
    if (request.target.empty()) return reply;
    tenant_->loaded = request;
    if (const char* problem = host().load(request.target.c_str(), request.symbol.c_str())) {
      return {.failure = FindingKind::kernel_error, .message = problem};
    }
    if (host().sources != nullptr) add_lines(reply.sources, host().sources());
    if (host().framework != nullptr) reply.framework = host().framework();
    if (host().affinity != nullptr) reply.affinity = static_cast<Affinity>(host().affinity());
    return reply;
  }

  Reply handle(BindRequest& request) {
    int64_t inherited_bytes = 0;
    if (!request.buffers.empty()) {
      handle(ReleaseRequest{});
      if (request.renews_pages) settle_allocator();
      pages_.before_binding(request.renews_pages);
      heap_padding_ = pad_heap(request.shuffle);
      if (request.measures_memory) exact_allocation_.emplace();
      tenant_->session.emplace(host(), *device_, request, arenas_);
      const int64_t held = private_bytes_in(statm_.read());
      if (!held_at_first_) held_at_first_ = held;
      inherited_bytes = held - *held_at_first_;
    }
    Reply reply = tenant_->session.value().prepare(std::move(request.params));
    reply.inherited_bytes = inherited_bytes;
    return reply;
  }

  Reply handle(CallRequest& request) {
    Reply reply = tenant_->session.value().call(request);
    if (request.audit) exact_allocation_.reset();
    return reply;
  }

  Reply handle(const SampleRequest& request) { return tenant_->session.value().sample(request); }

  Reply handle(const ReleaseRequest& /*request*/) {
    if (tenant_->session) tenant_->session->release();
    tenant_->session.reset();
    exact_allocation_.reset();
    return {};
  }

  const kg_host& first_host_;
  std::span<const Descriptor> arenas_;  // of the request in hand
  std::unique_ptr<Device> device_;
  ProcFile statm_{"/proc/self/statm"};
  std::optional<int64_t> held_at_first_;
  std::optional<ExactAllocation> exact_allocation_;
  PageRenewal pages_;
  HeapPadding heap_padding_;
  std::map<std::string, Tenant> tenants_;
  Tenant* tenant_ = nullptr;  // whom the request is for
};

void become_expendable() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // when memory runs out, spare the driver
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);  // a crash is routine here, and tensors make a core file huge
  install_fault_handlers();
}

// Out of the way of a kernel that writes to, or closes, low descriptors.
Descriptor take_socket() {
  const Descriptor given(worker_socket_fd);
  return Descriptor(::fcntl(given.get(), F_DUPFD_CLOEXEC, 200));
}

}  // namespace
}  // namespace kg

int kg_serve(const kg_host* host) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (const std::string file = kg::variable(kg::replay_variable); !file.empty()) {
    kg::Server server(*host);
    return kg::replay(file, std::bind_front(&kg::Server::answer, &server));
  }
  kg::Channel channel(kg::take_socket());
  kg::become_expendable();
  kg::Server server(*host);
  const pid_t self = ::getpid();
  while (channel.receive_some()) {
    while (const auto message = channel.take_message()) {
      kg::Reply reply = server.answer(kg::parse_request(*message), channel.take_descriptors());
      if (::getpid() != self) ::_exit(0);  // the kernel forked, and its child returned too
      std::fflush(stdout);
      if (!channel.send(kg::serialize(std::move(reply)))) return 1;
    }
  }
  return 0;
}

const char* kg_describe(const kg_call* /*call*/) { return kg::CallContext::description(); }
