#include "run/kernels.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/secrets.hpp"

namespace kg {
namespace {

// Each may hold a framework's runtime, or a device's context.
constexpr size_t max_workers = 8;

// Kernels from one file share a worker, since starting one can take seconds.
bool can_share_worker(const Kernel& a, const Kernel& b) {
  const Loadable& left = a.resolved->loadable;
  const Loadable& right = b.resolved->loadable;
  return std::tie(a.role, a.device, left.target, left.command, left.env) ==
         std::tie(b.role, b.device, right.target, right.command, right.env);
}

// A Python worker casts what a helper returns, but never a side's result.
Loadable loadable_for(const Kernel& kernel) {
  Loadable loadable = kernel.resolved->loadable;
  const bool is_side = kernel.role == "candidate" || kernel.role == "original";
  loadable.env["KERNELGATE_HELPER"] = is_side ? "" : kernel.role;
  return loadable;
}

KernelSpec without_params(KernelSpec spec) {
  spec.params.clear();
  return spec;
}

}  // namespace

Kernels::Kernels(const RunOptions& options)
    : options_(options),
      memory_limit_(options.memory_limit.value_or(available_memory() / 10 * 8)),
      resolver_({options.compile_timeout_s, options.python}) {
  devices_["cpu"].facts = {{"device", std::string("cpu")}};
}

Limits Kernels::limits(bool first_call) const {
  return {first_call ? options_.compile_timeout_s : options_.timeout_s, memory_limit_};
}

const Kernels::DeviceProbe& Kernels::probe(const std::string& device) {
  const auto [entry, is_new] = devices_.try_emplace(device);
  if (is_new) {
    const Reply reply =
        Worker({}).request(LoadRequest{.device = device}, {options_.compile_timeout_s, INT64_MAX});
    entry->second = {reply.device,
                     reply.ok() ? "" : fmt::format("no {} device: {}", device, reply.message)};
  }
  return entry->second;
}

Params Kernels::device_facts() const {
  Params facts;
  for (const auto& [name, device] : devices_) facts = facts.with(device.facts);
  return facts;
}

std::string Kernels::unused_report_key(const Kernel& kernel) const {
  std::string key = kernel.spec.text;
  for (int copy = 2;; ++copy) {
    const auto taken = std::ranges::find(kernels_, key, &Kernel::report_key);
    if (taken == kernels_.end() || taken->resolved == kernel.resolved) return key;
    key = fmt::format("{} ({})", kernel.spec.text, copy);
  }
}

const Kernel& Kernels::get(const std::string& role, const KernelSpec& given,
                           const std::string& device) {
  KernelSpec spec = without_params(given);
  for (const Kernel& known : kernels_) {
    if (known.role == role && known.device == device && known.spec == spec) return known;
  }
  const ResolvedKernel& resolved = resolver_.resolve(spec, probe(device).facts);
  Kernel fresh{role, device, std::move(spec), &resolved, resolved.absent, "", resolved.record};
  fresh.report_key = unused_report_key(fresh);
  for (const auto& [name, value] : fresh.spec.env)
    fresh.record.env[name] = digest_of_variable(name, value);
  Kernel& kernel = kernels_.emplace_back(std::move(fresh));
  if (kernel.absent.empty()) {
    Reply loaded;
    if (worker(kernel, loaded)) {
      add_loaded_sources(kernel.record, resolved, loaded.sources);
    } else if (!resolved.record.revision.empty() && loaded.message.starts_with("no symbol")) {
      kernel.absent = without_values(loaded.message, kernel.spec.env);
    } else {
      throw Error("{} does not load: {}", kernel.spec.text,
                  without_values(loaded.message, kernel.spec.env));
    }
  }
  if (!kernel.absent.empty() && role != "original")
    throw Error("{}: {}", kernel.spec.text, kernel.absent);
  return kernel;
}

std::map<std::string, KernelRecord> Kernels::records() const {
  std::map<std::string, KernelRecord> records;
  for (const Kernel& kernel : kernels_) records.emplace(kernel.report_key, kernel.record);
  return records;
}

std::shared_ptr<Worker> Kernels::worker(const Kernel& kernel, Reply& reply) {
  residents_.remove_if([](const Resident& resident) { return !resident.worker->is_alive(); });
  const auto found = std::ranges::find_if(
      residents_, [&](const Resident& one) { return can_share_worker(*one.kernel, kernel); });
  if (found != residents_.end()) {
    residents_.splice(residents_.begin(), residents_, found);
    if (found->kernel == &kernel) return found->worker;
  } else {
    if (residents_.size() == max_workers) residents_.pop_back();
    residents_.push_front({&kernel, std::make_shared<Worker>(loadable_for(kernel))});
  }
  Resident& resident = residents_.front();
  resident.kernel = &kernel;
  const Loadable& loadable = kernel.resolved->loadable;
  reply = resident.worker->request(LoadRequest{kernel.device, loadable.target, loadable.symbol},
                                   {options_.compile_timeout_s, INT64_MAX});
  if (reply.ok()) return resident.worker;
  resident.worker->kill();
  return nullptr;
}

void Kernels::pause_all() {
  for (const Resident& resident : residents_) resident.worker->pause();
}

}  // namespace kg
