// Holds one copy of a case's inputs for both workers, in timing and in sequences.
#pragma once

#include "exec/arena.hpp"
#include "model/problem.hpp"

namespace kg {

// Inputs in memory that both sides map read-only. A model's weights are then held once, and neither
// side is favoured by where its pages happen to lie.
class SharedInputs {
 public:
  // A tensor that is listed twice has other values in a second set. The rest serve both sets.
  SharedInputs(std::span<const TensorSpec> specs, const std::string& device,
               Placement placement = {});

  std::optional<int32_t> find(std::string_view name, size_t set = 0) const;
  const Tensor& view(std::string_view name) const { return places_[find(name).value()].view; }
  // Copies those of the inputs that are not the tensors which it was last given.
  void load(const Tensors& inputs, size_t set = 0);
  // Makes the next load of the first set copy this input, whatever it holds.
  void forget(std::string_view name) { places_[find(name).value()].loaded = {}; }

  const std::vector<BufferRef>& buffers() const { return buffers_; }
  int64_t bytes() const { return bytes_; }
  Placement placement() const { return placement_; }
  const std::byte* base() const { return arena_.base(); }
  int fd() const { return arena_.fd(); }

 private:
  struct Place {
    Tensor view;
    Tensor loaded;
  };

  Placement placement_;
  Arena arena_;
  int64_t bytes_ = 0;
  std::vector<BufferRef> buffers_;
  std::vector<Place> places_;
};

}  // namespace kg
