// Loads each kernel of a run once, and starts, reuses and ends the worker processes that hold them.
#pragma once

#include <list>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "device/traits.hpp"
#include "exec/arena.hpp"
#include "exec/devices.hpp"
#include "exec/options.hpp"
#include "model/evidence.hpp"
#include "resolve/loaded_code.hpp"
#include "resolve/resolver.hpp"
#include "worker/worker.hpp"

namespace kg {

struct OracleCache;

// A kernel in one role on one device.
struct Kernel {
  std::string role;  // "candidate", "original", "reference", "generate" or "canonicalize"
  std::string device;
  KernelSpec spec;
  const ResolvedKernel* resolved = nullptr;
  std::string absent;            // why it cannot be had at its revision
  std::string report_key;        // in Report::kernels
  KernelRecord record;           // without what it has loaded
  LoadedCode* loaded = nullptr;  // null when it is absent
  std::string framework;         // a Python kernel's array library
  bool starts_quickly = false;   // a worker of its own costs little: no imports and no device
  Affinity affinity = Affinity::any;

  std::vector<std::string> wrapper;    // a sanitizer that runs its worker
  bool passes_over_undefined = false;  // UndefinedBehaviorSanitizer then lets it run on

  // The candidate once more, in a worker of its own.
  bool is_sanitized() const { return role == "sanitized"; }
  std::string runs_on() const { return affinity == Affinity::host_only ? "cpu" : device; }
};

// How its worker is started.
Loadable loadable_for(const Kernel& kernel);

// By their keys in a report, with all that their workers have loaded so far.
std::map<std::string, KernelRecord> records_of(std::span<const Kernel* const> kernels);
// Throws Error when a kernel of an old revision has loaded a library of the work tree.
void refuse_work_tree_libraries(const Kernel& kernel);

// A worker, with what the cases that it has served have left in it.
struct SharedWorker {
  explicit SharedWorker(const Loadable& loadable) : worker(loadable) {}

  Worker worker;
  bool has_several_roles = false;
  double start_s = 0;  // until it had loaded its first kernel
  std::set<const Kernel*> has_run;
  std::vector<Leftover> leftovers;
  int64_t noted_bytes = 0;  // its memory at first, or when a leftover last told of it
  int64_t bytes_before_placements = 0;
};

// A run's kernels, and the workers that they live in for one job. No two roles share an arena, nor
// a process unless a card admits only one. Jobs share the kernels, and each job keeps to one
// thread.
class Kernels {
 public:
  explicit Kernels(const RunOptions& options);
  // The same kernels, with no workers yet.
  Kernels for_another_job() const { return {options_, memory_limit_, shared_}; }

  // While it lives, this job has its turn at the machine: beside others, or with all of them idle.
  // A turn alone may be taken within the other kind.
  class Turn {
   public:
    Turn(Kernels& kernels, bool alone);
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    Kernels& kernels_;
    std::optional<bool> before_;
  };

  // For turns, so far.
  double waited_s() const { return waited_s_; }

  // What kernels print is labelled with this from now on.
  void start_case(const std::string& id) { case_id_ = id; }

  const RunOptions& options() const { return options_; }
  Limits limits(bool first_call) const;

  // Where its two sides run. It may load them to find out.
  std::string device_for(const Case& one);
  // Why this machine has no such device; empty when it has.
  const std::string& unavailable(const std::string& device) { return probe(device).unavailable; }
  bool is_simulated(const std::string& device) { return probe(device).facts.contains("simulated"); }
  // What the devices that have been opened say of themselves.
  Params device_facts() const { return shared_->devices.facts(); }

  // Compiles and loads it when it is first asked for. Throws Error if it does neither.
  const Kernel& get(const std::string& role, const KernelSpec& spec, const std::string& device);
  // The same, but an original that is broken at its revision is only absent, provided that
  // `repaired` loads from a clean copy of the work tree. If that does not, no later revision would
  // either.
  const Kernel& get_original(const KernelSpec& spec, const KernelSpec& repaired,
                             const std::string& device);
  // Notes which libraries each kernel could open. Call it once every `build` has run.
  void note_library_folders();
  const std::list<Kernel>& all() const { return shared_->kernels; }

  // Call it with a case's kernels before it runs. On a card that admits one process they will share
  // a worker, unless this says why they cannot.
  std::string share_card(std::vector<const Kernel*> kernels);
  // The kernel's worker, started again if it has died. When that fails, `reply` says why.
  std::shared_ptr<SharedWorker> worker(const Kernel& kernel, Reply& reply);
  // The same, but a new one that nothing else uses, and that ends when it is let go.
  std::shared_ptr<SharedWorker> own_worker(const Kernel& kernel, Reply& reply);
  // Ends its worker, if it has one.
  void retire(const Kernel& kernel);
  void retire_all() { residents_.clear(); }
  // Forked workers share the addresses of their framework's code. Later ones get others.
  void change_addresses() { uses_other_addresses_ = !uses_other_addresses_; }
  void pause_all();
  // True the first time that it is asked of a kernel.
  bool is_first_retry(const Kernel& kernel) { return retried_.insert(&kernel).second; }

  Arena& arena(const std::string& role) { return arenas_[role]; }
  // Null unless the run reuses oracles.
  OracleCache* oracle_cache() const { return oracle_cache_.get(); }

 private:
  struct Resident {
    const Kernel* kernel;  // the one loaded now
    std::shared_ptr<SharedWorker> process;
  };

  struct Shared {
    explicit Shared(const RunOptions& options)
        : devices(options.compile_timeout_s),
          resolver(
              {options.compile_timeout_s, options.python, options.sanitize, options.debug_flags}) {}

    Devices devices;
    std::recursive_mutex mutex;  // for the next four
    Resolver resolver;
    std::list<std::pair<std::vector<KernelSpec>, std::string>> chosen_devices;  // by the sides
    std::map<Loadable, LoadedCode> loaded;  // by all but the symbol
    std::list<Kernel> kernels;
    std::shared_mutex machine;
  };

  Kernels(const RunOptions& options, int64_t memory_limit, std::shared_ptr<Shared> shared)
      : options_(options), memory_limit_(memory_limit), shared_(std::move(shared)) {}
  void set_turn(std::optional<bool> alone);
  const Devices::Probe& probe(const std::string& device) { return shared_->devices.probe(device); }
  bool belongs_on_cuda(const std::vector<KernelSpec>& sides);
  std::string unused_report_key(const Kernel& kernel) const;
  Kernel& add(Kernel kernel);
  void forget_newest();
  void load(Kernel& kernel);
  std::shared_ptr<SharedWorker> start_worker(const Kernel& kernel);
  std::string target_of(const Kernel& kernel);
  Reply load_into(Worker& worker, const Kernel& kernel);
  bool loads_from_clean_copy(KernelSpec spec, const std::string& device);

  const RunOptions& options_;
  int64_t memory_limit_;
  std::shared_ptr<Shared> shared_;
  std::optional<bool> is_alone_;  // absent between turns
  double waited_s_ = 0;
  std::string case_id_;
  std::list<Resident> residents_;  // the most recently used first
  std::vector<const Kernel*> sharing_card_;
  std::map<std::pair<std::string, std::string>, Path> library_copies_;  // by role and target
  std::vector<std::weak_ptr<SharedWorker>> own_workers_;
  std::map<std::string, Arena> arenas_;
  std::set<const Kernel*> retried_;
  bool uses_other_addresses_ = false;
  std::shared_ptr<OracleCache> oracle_cache_;
};

// What every step of one case needs.
struct CaseContext {
  Kernels& kernels;
  const Case& definition;
  std::string device;

  // An untimed kernel. It runs on the CPU unless it is a CUDA source.
  const Kernel& helper(const std::string& role, const KernelSpec& spec) const;
};

}  // namespace kg
