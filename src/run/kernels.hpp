#pragma once

#include <list>

#include "run/arena.hpp"
#include "run/options.hpp"
#include "run/resolve/resolver.hpp"
#include "worker/worker.hpp"

namespace kg {

// A kernel in one role on one device.
struct Kernel {
  std::string role;  // "candidate", "original", "reference", "generate" or "canonicalize"
  std::string device;
  KernelSpec spec;
  const ResolvedKernel* resolved = nullptr;
  std::string absent;      // why it does not exist at its revision
  std::string report_key;  // in Report::kernels
  KernelRecord record;
};

// A run's kernels and the workers that they live in. No two roles share a process or an arena.
class Kernels {
 public:
  explicit Kernels(const RunOptions& options);

  const RunOptions& options() const { return options_; }
  Limits limits(bool first_call) const;

  // Why this machine has no such device; empty when it has.
  const std::string& unavailable(const std::string& device) { return probe(device).unavailable; }
  bool is_simulated(const std::string& device) { return probe(device).facts.contains("simulated"); }
  // What the devices that have been opened say of themselves.
  Params device_facts() const;

  // Compiles and loads it when it is first asked for. Throws Error if it does neither.
  const Kernel& get(const std::string& role, const KernelSpec& spec, const std::string& device);
  std::map<std::string, KernelRecord> records() const;

  // The kernel's worker, started again if it has died. When that fails, `reply` says why.
  std::shared_ptr<Worker> worker(const Kernel& kernel, Reply& reply);
  void pause_all();
  Arena& arena(const std::string& role) { return arenas_[role]; }

 private:
  struct DeviceProbe {
    Params facts;
    std::string unavailable;
  };
  struct Resident {
    const Kernel* kernel;  // the one loaded now
    std::shared_ptr<Worker> worker;
  };

  const DeviceProbe& probe(const std::string& device);
  std::string unused_report_key(const Kernel& kernel) const;

  const RunOptions& options_;
  int64_t memory_limit_;
  Resolver resolver_;
  std::map<std::string, DeviceProbe> devices_;
  std::list<Kernel> kernels_;
  std::list<Resident> residents_;  // the most recently used first
  std::map<std::string, Arena> arenas_;
};

}  // namespace kg
