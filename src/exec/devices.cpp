#include "exec/devices.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "device/traits.hpp"

namespace kg {
namespace {

// The entry of CUDA_VISIBLE_DEVICES for this card alone; empty, so that none is seen, if the list
// is too short.
std::string visible_entry(size_t index, const Variables& env) {
  constexpr const char* name = "CUDA_VISIBLE_DEVICES";
  if (!env.contains(name) && std::getenv(name) == nullptr) return std::to_string(index);
  const std::vector<std::string> visible = split(variable(name, env), ',');
  return index < visible.size() ? visible[index] : "";
}

}  // namespace

Loadable on_device(Loadable loadable, const std::string& device) {
  if (traits_of(device).is_host) return loadable;
  // Every new thread, and JAX as it starts, would otherwise make a context on card 0.
  if (const size_t colon = device.find(':'); colon != std::string::npos) {
    const std::string entry = visible_entry(std::stoul(device.substr(colon + 1)), loadable.env);
    loadable.env["CUDA_VISIBLE_DEVICES"] = entry;
  }
  // Clusters set this to 1. All streams then share one queue, where the harness's copies wait
  // behind a held stream, and work on a side stream cannot be told from the call's own.
  const std::string queues = variable("CUDA_DEVICE_MAX_CONNECTIONS");
  if (queues.size() == 1 && queues < "8")
    loadable.env.try_emplace("CUDA_DEVICE_MAX_CONNECTIONS", "8");
  return loadable;
}

Devices::Devices(double timeout_s) : timeout_s_(timeout_s) {
  probes_[std::string(host_device)].facts = {{"device", std::string(host_device)}};
}

const Devices::Probe& Devices::probe(const std::string& device) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = probes_.try_emplace(device);
  if (!is_new) return entry->second;
  vacate();  // the card may have two names
  const auto open = [&](Worker& worker) {
    return worker.request(LoadRequest{.device = device}, {timeout_s_, INT64_MAX});
  };
  Worker first(on_device({}, device));
  Reply reply = open(first);
  const auto admits_another = [&] {
    Worker second(on_device({}, device));
    return open(second).ok();  // as it does under MPS
  };
  if (reply.ok() && (variable("KERNELGATE_ONE_WORKER") == "1" ||
                     (reply.device.contains("gpu_exclusive") && !admits_another())))
    reply.device["gpu_one_worker"] = true;
  return entry->second = {reply.device,
                          reply.ok() ? "" : fmt::format("no {} device: {}", device, reply.message)};
}

void Devices::occupy(std::weak_ptr<Worker> worker) {
  const std::lock_guard lock(mutex_);
  vacate();
  occupant_ = std::move(worker);
}

void Devices::vacate() {
  const std::lock_guard lock(mutex_);
  if (const auto worker = occupant_.lock()) worker->kill();
}

Params Devices::facts() const {
  const std::lock_guard lock(mutex_);
  Params facts;
  for (const auto& [name, device] : probes_) facts = facts.with(device.facts);
  return facts;
}

}  // namespace kg
