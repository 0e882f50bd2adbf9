#include "exec/kernels.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/secrets.hpp"
#include "exec/one_worker.hpp"
#include "exec/oracle_cache.hpp"
#include "resolve/elf.hpp"
#include "resolve/library.hpp"
#include "resolve/revision.hpp"
#include "resolve/sanitizer_runtime.hpp"
#include "resolve/spelling.hpp"

namespace kg {
namespace {

// Each may hold a framework's runtime, or a device's context.
constexpr size_t max_workers = 8;
// A plain library loads in milliseconds, and one that brings a framework with it in a second.
constexpr double slow_start_s = 0.25;

// Kernels from one file share a worker, since starting one can take seconds.
bool can_share_worker(const Kernel& a, const Kernel& b) {
  const Loadable& left = a.resolved->loadable;
  const Loadable& right = b.resolved->loadable;
  return a.runs_on() == b.runs_on() &&
         std::tie(a.role, left.target, left.command, left.env, left.folder) ==
             std::tie(b.role, right.target, right.command, right.env, right.folder);
}

std::map<std::string, std::string> variable_digests(Variables env) {
  // These decide what a call will find when it loads more.
  for (const char* name : {"LD_LIBRARY_PATH", "PYTHONPATH"}) {
    if (const std::string value = variable(name); !value.empty()) env.emplace(name, value);
  }
  for (auto& [name, value] : env) value = digest_of_variable(name, value);
  return env;
}

}  // namespace

Loadable loadable_for(const Kernel& kernel) {
  Loadable loadable = on_device(kernel.resolved->loadable, kernel.runs_on());
  loadable.wrapper = kernel.wrapper;
  if (kernel.is_sanitized()) {
    // PyTorch cuts tensors from large blocks, inside which a sanitizer sees no fault.
    loadable.env["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
    loadable.env["UBSAN_OPTIONS"] =
        fmt::format("{}:abort_on_error=1:halt_on_error={:d}",
                    variable("UBSAN_OPTIONS", loadable.env), !kernel.passes_over_undefined);
  }
  // A Python worker casts what a helper returns, but never a side's result.
  const bool is_side =
      kernel.role == "candidate" || kernel.role == "original" || kernel.is_sanitized();
  loadable.env[helper_variable] = is_side ? "" : kernel.role;
  return loadable;
}

std::map<std::string, KernelRecord> records_of(std::span<const Kernel* const> kernels) {
  std::map<std::string, KernelRecord> records;
  for (const Kernel* kernel : kernels) {
    const auto [entry, is_new] = records.try_emplace(kernel->report_key, kernel->record);
    if (is_new && kernel->loaded != nullptr) entry->second.loaded = kernel->loaded->record();
  }
  return records;
}

void refuse_work_tree_libraries(const Kernel& kernel) {
  if (kernel.loaded == nullptr || kernel.resolved->old_tree == nullptr) return;
  const OldTree& tree = *kernel.resolved->old_tree;
  for (const Path& library : kernel.loaded->own_libraries()) {
    // A JIT compiler's cache may lie in the work tree, in a hidden folder.
    const std::string inside = library.lexically_relative(tree.work_tree());
    if (!inside.starts_with('.') || inside.starts_with("..")) tree.refuse_work_tree_file(library);
  }
}

Kernels::Kernels(const RunOptions& options)
    : Kernels(options, options.memory_limit.value_or(available_memory() / 10 * 8),
              std::make_shared<Shared>(options)) {
  if (options.reuses_oracles) oracle_cache_ = std::make_shared<OracleCache>();
}

Kernels::Turn::Turn(Kernels& kernels, bool alone) : kernels_(kernels), before_(kernels.is_alone_) {
  kernels_.set_turn(alone || before_ == true);
}

Kernels::Turn::~Turn() { kernels_.set_turn(before_); }

void Kernels::set_turn(std::optional<bool> alone) {
  if (alone == is_alone_) return;
  if (options_.jobs > 1 && options_.timing) pause_all();  // idle thread pools spin
  if (is_alone_ == true) shared_->machine.unlock();
  if (is_alone_ == false) shared_->machine.unlock_shared();
  const Stopwatch waiting;
  if (alone == true) shared_->machine.lock();
  if (alone == false) shared_->machine.lock_shared();
  waited_s_ += waiting.seconds();
  is_alone_ = alone;
}

Limits Kernels::limits(bool first_call) const {
  return {first_call ? options_.compile_timeout_s : options_.timeout_s, memory_limit_};
}

std::string Kernels::unused_report_key(const Kernel& kernel) const {
  std::string key = kernel.spec.text;
  for (int copy = 2;; ++copy) {
    const auto taken = std::ranges::find(shared_->kernels, key, &Kernel::report_key);
    if (taken == shared_->kernels.end() || taken->resolved == kernel.resolved) return key;
    key = fmt::format("{} ({})", kernel.spec.text, copy);
  }
}

Kernel& Kernels::add(Kernel kernel) {
  kernel.report_key = unused_report_key(kernel);
  kernel.record.spec = kernel.spec.text;
  kernel.record.env = variable_digests(kernel.spec.env);
  return shared_->kernels.emplace_back(std::move(kernel));
}

void Kernels::forget_newest() {
  const Kernel* newest = &shared_->kernels.back();
  residents_.remove_if([&](const Resident& resident) { return resident.kernel == newest; });
  shared_->kernels.pop_back();
}

void Kernels::load(Kernel& kernel) {
  const ResolvedKernel& resolved = *kernel.resolved;
  // Its worker is started by the case, to which a failure then belongs.
  if (kernel.is_sanitized() && kernel.absent.empty()) return;
  if (kernel.absent.empty()) {
    Loadable shared = resolved.loadable;
    shared.symbol.clear();
    kernel.loaded =
        &shared_->loaded.try_emplace(shared, resolved.folder, shared.target).first->second;
    Reply reply;
    if (const auto process = worker(kernel, reply)) {
      kernel.starts_quickly = resolved.loadable.command.empty() &&
                              traits_of(kernel.device).is_host && process->start_s < slow_start_s;
      add_loaded_sources(kernel.record, resolved, reply.sources);
      kernel.framework = reply.framework;
      // Its worker has opened the device in vain.
      if (reply.affinity == Affinity::host_only && !traits_of(kernel.device).is_host)
        retire(kernel);
      kernel.affinity = reply.affinity;
      return refuse_work_tree_libraries(kernel);
    }
    if (reply.message.find(runtime_is_late) != std::string::npos &&
        shared_->resolver.preload_sanitizer(resolved)) {
      spdlog::info("loading {} again, with that runtime preloaded", kernel.spec.text);
      return load(kernel);
    }
    if (reply.message.starts_with(no_symbol_lead)) {
      reply.message = missing_symbol_message(reply.message.substr(no_symbol_lead.size()),
                                             resolved.loadable.symbol);
    }
    const std::string why = without_values(reply.message, kernel.spec.env);
    const std::string failure = fmt::format("{} does not load: {}", kernel.spec.text, why);
    if (resolved.old_tree == nullptr || reply.failure == FindingKind::timeout) throw Error(failure);
    if (!why.starts_with("no symbol")) resolved.old_tree->fail(failure);
    kernel.absent = why;
    kernel.loaded = nullptr;
  }
  if (kernel.role != "original") throw Error("{}: {}", kernel.spec.text, kernel.absent);
}

const Kernel& Kernels::get(const std::string& role, const KernelSpec& given,
                           const std::string& device) {
  const KernelSpec spec = without_params(given);
  const std::lock_guard lock(shared_->mutex);
  for (const Kernel& known : shared_->kernels) {
    if (known.role == role && known.device == device && known.spec == spec) return known;
  }
  try {
    const ResolvedKernel& resolved = shared_->resolver.resolve(spec, probe(device).facts);
    Kernel& kernel = add({role, device, spec, &resolved, resolved.absent, "", resolved.record});
    try {
      load(kernel);
      return kernel;
    } catch (const Error&) {
      forget_newest();
      throw;
    }
  } catch (const BrokenRevision&) {
    if (!shared_->resolver.fetch_large_files()) throw;
    return get(role, spec, device);
  }
}

bool Kernels::loads_from_clean_copy(KernelSpec spec, const std::string& device) {
  try {
    spec.text = at_revision(spec.text, clean_work_tree);
    const ResolvedKernel& resolved = shared_->resolver.resolve(spec, probe(device).facts);
    if (!resolved.absent.empty()) return false;
    const Loadable& loadable = resolved.loadable;
    shared_->devices.vacate();
    return Worker(on_device(loadable, device))
        .request(LoadRequest{device, loadable.target, loadable.symbol, loadable.command},
                 {options_.compile_timeout_s, INT64_MAX})
        .ok();
  } catch (const Error&) {
    return false;
  }
}

const Kernel& Kernels::get_original(const KernelSpec& spec, const KernelSpec& repaired,
                                    const std::string& device) {
  const std::lock_guard lock(shared_->mutex);
  try {
    return get("original", spec, device);
  } catch (const BrokenRevision& failure) {
    if (!loads_from_clean_copy(repaired, device)) {
      throw Error(
          "{}\nit fails in a clean copy of the work tree too, so it may need files that git "
          "ignores",
          failure.what());
    }
    return add({.role = "original",
                .device = device,
                .spec = without_params(spec),
                .absent = failure.what()});
  }
}

void Kernels::note_library_folders() {
  for (const Kernel& kernel : shared_->kernels) {
    // Nothing new can appear in an old revision, and shipped kernels open nothing.
    if (kernel.loaded == nullptr || kernel.resolved->old_tree != nullptr ||
        kernel.record.language == "builtin")
      continue;
    std::vector<Path> folders = loader_folders(kernel.resolved->loadable.env);
    folders.insert(folders.end(), kernel.spec.path.begin(), kernel.spec.path.end());
    folders.insert(folders.end(), {kernel.spec.folder, std::filesystem::current_path()});
    for (const Path& folder : folders)
      kernel.loaded->add_library_folder(std::filesystem::absolute(folder));
  }
}

std::shared_ptr<SharedWorker> Kernels::worker(const Kernel& kernel, Reply& reply) {
  residents_.remove_if(
      [](const Resident& resident) { return !resident.process->worker.is_alive(); });
  const auto found = std::ranges::find_if(
      residents_, [&](const Resident& one) { return can_share_worker(*one.kernel, kernel); });
  if (found != residents_.end()) {
    residents_.splice(residents_.begin(), residents_, found);
    found->process->worker.case_id = case_id_;
    if (found->kernel == &kernel) return found->process;
  } else {
    const bool joins =
        std::ranges::count(sharing_card_, &kernel) > 0 && sharing_card_[0] != &kernel;
    const auto process = joins ? worker(*sharing_card_[0], reply) : start_worker(kernel);
    if (!process) return nullptr;
    process->has_several_roles = joins;
    process->worker.address(kernel.role)
        .on_loaded([joins, code = kernel.loaded](const LoadedFiles& files) {
          if (!joins || !files.at_start) code->add(files);  // it has started alone before
        });
    if (residents_.size() == max_workers) residents_.pop_back();
    residents_.push_front({&kernel, process});
  }
  Resident& resident = residents_.front();
  resident.kernel = &kernel;
  const Stopwatch watch;
  reply = load_into(resident.process->worker, kernel);
  if (resident.process->start_s == 0) resident.process->start_s = watch.seconds();
  return reply.ok() ? resident.process : nullptr;
}

std::shared_ptr<SharedWorker> Kernels::own_worker(const Kernel& kernel, Reply& reply) {
  const auto process = start_worker(kernel);
  process->worker.mute();  // there may be hundreds, which all print the same
  std::erase_if(own_workers_, [](const auto& one) { return one.expired(); });
  own_workers_.push_back(process);
  reply = load_into(process->worker, kernel);
  return reply.ok() ? process : nullptr;
}

std::shared_ptr<SharedWorker> Kernels::start_worker(const Kernel& kernel) {
  Loadable loadable = loadable_for(kernel);
  if (std::ranges::count(sharing_card_, &kernel) > 0)
    loadable = loadable_for_all(std::move(loadable), sharing_card_);
  if (loadable.fork_server > 0 && uses_other_addresses_) ++loadable.fork_server;
  const auto process = std::make_shared<SharedWorker>(loadable);
  process->worker.case_id = case_id_;
  if (probe(kernel.runs_on()).admits_one_process())
    shared_->devices.occupy(std::shared_ptr<Worker>(process, &process->worker));
  return process;
}

Reply Kernels::load_into(Worker& worker, const Kernel& kernel) {
  const Loadable& loadable = kernel.resolved->loadable;
  Reply reply = worker.address(kernel.role)
                    .request(LoadRequest{kernel.runs_on(), target_of(kernel), loadable.symbol,
                                         loadable.command},
                             {options_.compile_timeout_s, INT64_MAX});
  if (!reply.ok()) worker.kill();
  return reply;
}

void Kernels::retire(const Kernel& kernel) {
  if (std::ranges::count(sharing_card_, &kernel) > 0) shared_->devices.vacate();
  residents_.remove_if([&](const Resident& one) { return can_share_worker(*one.kernel, kernel); });
}

void Kernels::pause_all() {
  for (const Resident& resident : residents_) resident.process->worker.pause();
  for (const auto& own : own_workers_) {
    if (const auto process = own.lock()) process->worker.pause();
  }
}

const Kernel& CaseContext::helper(const std::string& role, const KernelSpec& spec) const {
  return kernels.get(role, spec, needs_cuda(spec) ? device : "cpu");
}

}  // namespace kg
