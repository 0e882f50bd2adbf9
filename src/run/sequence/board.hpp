#pragma once

#include "exec/arena.hpp"
#include "run/trial.hpp"

namespace kg {

// The inputs that no kernel may write, held once and mapped read-only into both sides' workers: a
// model's weights are too large to copy for each.
class Board {
 public:
  Board(const Problem& problem, const std::string& device);

  bool holds(std::string_view name) const { return places_.contains(name); }
  const Tensor& view(std::string_view name) const { return places_.find(name)->second.view; }
  // Copies those of the inputs that are not the tensors which it was last given.
  void load(const Tensors& inputs);

  const std::vector<BufferRef>& buffers() const { return buffers_; }
  const Arena& arena() const { return arena_; }
  int64_t bytes() const { return bytes_; }

 private:
  struct Place {
    Tensor view;
    Tensor loaded;
  };

  Arena arena_;
  int64_t bytes_ = 0;
  std::vector<BufferRef> buffers_;
  std::map<std::string, Place, std::less<>> places_;
};

// The case's values. The constant ones are views of the board, and exist nowhere else.
Tensors load_inputs(const CaseContext& context, Problem& problem, Board& board);

// The prompt of a decoder case, as i64.
Tensor prompt_of(const Problem& problem, uint64_t seed);

}  // namespace kg
