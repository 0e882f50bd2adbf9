// Stores every step of a sequence compactly, so that `verify` can judge the steps again.
#pragma once

#include <optional>

#include "tensor/tensor.hpp"

namespace kg {

// What the kernels of a sequence gave, call after call. A step changes little of its state, so each
// frame of a track is kept as its changes from the one before.
class StepLog {
 public:
  StepLog() = default;
  explicit StepLog(Tensors stored) : stored_(std::move(stored)) {}

  void record(const std::string& track, const Tensors& frame);
  // Nothing at the track's end. Throws Error when the frame is damaged.
  std::optional<Tensors> next(const std::string& track);

  // TRACK_N.NAME is a whole tensor, or just the elements at the positions TRACK_N_at.NAME.
  const Tensors& stored() const { return stored_; }

 private:
  struct Track {
    int64_t frames = 0;
    Tensors latest;  // row-major
  };

  Tensors stored_;
  std::map<std::string, Track> tracks_;
};

// The tensors whose keys are PREFIX.NAME, by NAME.
Tensors tensors_under(const Tensors& all, std::string_view prefix);

}  // namespace kg
