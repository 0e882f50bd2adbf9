#include "tensor/digests.hpp"

#include <algorithm>

namespace kg {
namespace {

constexpr int64_t bytes_worth_a_thread = 256 << 10;

auto find_in(const std::vector<Tensor>& tensors, const Tensor& wanted) {
  return std::ranges::find_if(tensors, [&](const Tensor& one) {
    return one.data == wanted.data && one.layout == wanted.layout;
  });
}

}  // namespace

void Digests::start(const Tensors& tensors) {
  std::vector<Tensor> due;
  for (const auto& named : tensors) {
    const Tensor& tensor = named.second;
    const auto has_it = [&](const Batch& batch) {
      return find_in(batch.tensors, tensor) != batch.tensors.end();
    };
    if (tensor.layout.bytes() > bytes_worth_a_thread && std::ranges::none_of(batches_, has_it))
      due.push_back(tensor);
  }
  if (due.empty()) return;
  const auto take_all = [due] {
    std::vector<std::string> digests(due.size());
    std::ranges::transform(due, digests.begin(), [](const Tensor& one) { return sha256(one); });
    return digests;
  };
  batches_.push_back({due, std::async(std::launch::async, take_all)});
}

std::string Digests::of(const Tensor& tensor) const {
  for (const Batch& batch : batches_) {
    if (const auto found = find_in(batch.tensors, tensor); found != batch.tensors.end())
      return batch.digests.get()[found - batch.tensors.begin()];
  }
  return sha256(tensor);
}

void Digests::wait() const {
  for (const Batch& batch : batches_) batch.digests.wait();
}

}  // namespace kg
