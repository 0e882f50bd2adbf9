// Lends a shared worker to one case, and notes what the case leaves behind in it, since that may
// break the next one.
#pragma once

#include "exec/kernels.hpp"
#include "model/evidence.hpp"

namespace kg {

// What went wrong in a request that did not succeed.
Observation fault_from(const Reply& reply);

// One case's hold on a worker, which earlier cases may have used and later ones may use.
class Lease {
 public:
  // `case_id` names the case to later ones.
  Lease(Kernels& kernels, const Kernel& kernel, std::string case_id)
      : kernels_(kernels), kernel_(kernel), case_id_(std::move(case_id)) {}
  Lease(const Lease&) = delete;
  ~Lease() { end(); }

  // Takes a worker and prepares the kernel in it. Call it once. If this case `has_prepared` it
  // before, a refusal gets a second try in a fresh worker, since some set-up works only once.
  Reply bind(BindRequest request, std::span<const int> arenas, Placement placement,
             bool has_prepared);

  bool is_alive() const { return process_ && process_->worker.is_alive(); }
  Worker& worker() const { return process_->worker.address(kernel_.role); }
  const WorkerHistory& history() const { return history_; }

  // After each whole run. What the first one takes may be set up once; what each takes is a leak.
  void count_run();
  // Releases the kernel, and gives what went wrong. A worker that it has plainly left unfit for
  // other cases is ended.
  Observations end();
  // Lets the worker get on with that.
  void start_ending();

 private:
  void take(std::shared_ptr<SharedWorker> process);
  void send_release();
  std::vector<std::string> lasting_damage(const ProcessState& now) const;
  void note_leftovers(const ProcessState& now);

  Kernels& kernels_;
  const Kernel& kernel_;
  std::string case_id_;
  std::shared_ptr<SharedWorker> process_;
  WorkerHistory history_;
  ProcessState before_;
  ProcessState after_first_run_;
  int64_t runs_ = 0;
  bool is_ending_ = false;
};

}  // namespace kg
