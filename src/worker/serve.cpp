#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "device/cpu.hpp"
#include "device/open.hpp"
#include "worker/allocator.hpp"
#include "worker/channel.hpp"
#include "worker/loaded_libraries.hpp"
#include "worker/session.hpp"
#include "worker/shuffle.hpp"

namespace kg {
namespace {

void add_lines(std::vector<std::string>& lines, const char* text) {
  if (text == nullptr || trim(text).empty()) return;
  for (std::string& line : split(trim(text), '\n')) lines.push_back(std::move(line));
}

class Server {
 public:
  Server(const kg_host& host, Channel& channel) : host_(host), channel_(channel) {}

  Reply answer(Request request) {
    const bool is_first = !device_;
    Reply reply = attempt(request);
    const auto* call = std::get_if<CallRequest>(&request);
    if (is_first || std::holds_alternative<ReleaseRequest>(request) ||
        (call != nullptr && call->wants_state))
      reply.state = current_process_state(call == nullptr);
    report_libraries(reply, std::holds_alternative<LoadRequest>(request));
    if (host_.loaded != nullptr) add_lines(reply.loaded, host_.loaded());
    return reply;
  }

 private:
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
    if (const char* problem = host_.load(request.target.c_str(), request.symbol.c_str())) {
      return {.failure = FindingKind::kernel_error, .message = problem};
    }
    if (host_.sources != nullptr) add_lines(reply.sources, host_.sources());
    if (host_.framework != nullptr) reply.framework = host_.framework();
    if (host_.affinity != nullptr) reply.affinity = static_cast<Affinity>(host_.affinity());
    is_host_only_ = reply.affinity == Affinity::host_only;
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
      session_.emplace(host_, is_host_only_ ? *cpu_ : *device_, request,
                       channel_.take_descriptors());
      const int64_t held = private_bytes_in(statm_.read());
      if (!held_at_first_) held_at_first_ = held;
      inherited_bytes = held - *held_at_first_;
    }
    Reply reply = session_.value().prepare(std::move(request.params));
    reply.inherited_bytes = inherited_bytes;
    return reply;
  }

  Reply handle(CallRequest& request) {
    Reply reply = session_.value().call(request);
    if (request.audit) exact_allocation_.reset();
    return reply;
  }

  Reply handle(const SampleRequest& request) { return session_.value().sample(request); }

  Reply handle(const ReleaseRequest& /*request*/) {
    if (session_) session_->release();
    session_.reset();
    exact_allocation_.reset();
    return {};
  }

  const kg_host& host_;
  Channel& channel_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Device> cpu_ = open_cpu();
  bool is_host_only_ = false;
  ProcFile statm_{"/proc/self/statm"};
  std::optional<int64_t> held_at_first_;
  std::optional<ExactAllocation> exact_allocation_;
  PageRenewal pages_;
  HeapPadding heap_padding_;
  std::optional<Session> session_;
};

void become_expendable() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // when memory runs out, spare the driver
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);  // a crash is routine here, and tensors make a core file huge
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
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
  kg::Channel channel(kg::take_socket());
  kg::become_expendable();
  kg::Server server(*host, channel);
  const pid_t self = ::getpid();
  while (channel.receive_some()) {
    while (const auto message = channel.take_message()) {
      kg::Reply reply = server.answer(kg::parse_request(*message));
      if (::getpid() != self) ::_exit(0);  // the kernel forked, and its child returned too
      std::fflush(stdout);
      if (!channel.send(kg::serialize(std::move(reply)))) return 1;
    }
  }
  return 0;
}

const char* kg_describe(const kg_call* /*call*/) { return kg::CallContext::description(); }
