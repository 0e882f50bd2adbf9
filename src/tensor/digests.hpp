// Hides the time that a report's digests of tensors take, by computing them on other threads.
#pragma once

#include <future>
#include <list>

#include "tensor/tensor.hpp"

namespace kg {

// Takes the SHA-256 of large tensors beside other work, since one digest cannot use two cores.
class Digests {
 public:
  // The tensors must not change from now on.
  void start(const Tensors& tensors);
  // Of any tensor, started or not.
  std::string of(const Tensor& tensor) const;
  void wait() const;

 private:
  struct Batch {
    std::vector<Tensor> tensors;
    std::shared_future<std::vector<std::string>> digests;
  };

  std::list<Batch> batches_;
};

}  // namespace kg
