#pragma once

#include <set>

#include "run/sequence/board.hpp"
#include "run/sequence/steps.hpp"

namespace kg {

// A step went wrong, which ends the run.
struct Diverged {
  Diverged(const Step& step, Finding fault, std::optional<int64_t> position = {},
           std::optional<int64_t> layer = {});

  Finding finding;  // its message starts with the place
  Divergence where;
  bool unsupported = false;
};

struct StepSetting {
  uint8_t dirt = Surroundings().dirt;
  std::string clock;  // empty when the call is not timed
  bool cold = false;
  bool keeps_outputs = false;  // they are not poisoned first
};

// One side of a sequence: its worker, its state and its outputs. Methods throw Diverged.
class Player {
 public:
  Player(const CaseContext& context, Board& board, const Kernel& kernel, const KernelSpec& spec);
  Player(const Player&) = delete;
  ~Player();

  const std::vector<Step>& steps() const { return steps_; }
  // Sets the state, and prepares the kernel if its worker is new.
  void rewind(const Tensors& inputs);
  // The state in `inputs` is ignored.
  Reply play(const Step& step, const Tensors& inputs, const StepSetting& setting);
  // Views of the outputs and the state.
  const Tensors& outputs() const { return outputs_; }

  std::optional<Finding> release();
  // Ends the worker; the next rewind starts another.
  void retire();

  const Kernel& kernel() const { return kernel_; }
  const Params& params() const { return params_; }
  const SideRecord& record() const { return record_; }
  const Worker& worker() const { return *worker_; }
  double total_seconds() const { return total_seconds_; }
  bool is_threaded() const { return used_threads_ || (worker_ && worker_->threads().size() > 1); }

 private:
  struct Slot {
    const TensorSpec* spec;
    int32_t buffer;
    GuardedTensor memory;
  };

  void lay_out();
  void load(const Tensors& inputs, bool with_state);
  void prepare();
  void account(const Reply& reply);
  void inspect(const Step& step, const Reply& reply);

  Kernels& kernels_;
  const Problem& problem_;
  Board& board_;
  const Kernel& kernel_;
  Params params_;
  std::vector<Step> steps_;
  Arena arena_;
  BindRequest binding_;
  std::vector<Slot> slots_;
  Tensors outputs_;
  std::shared_ptr<Worker> worker_;
  std::set<std::pair<size_t, int64_t>> met_;  // stages and counts, since it was prepared
  bool state_changed_ = false;                // by us, since the last call
  bool warm_ = false;                         // it has run every step since it was prepared
  bool used_threads_ = false;
  SideRecord record_;
  double total_seconds_ = 0;
};

}  // namespace kg
