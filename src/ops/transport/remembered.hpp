// Caches one costly result inside a transport reference, keyed by the digests of its inputs.
#pragma once

#include <initializer_list>
#include <memory>
#include <mutex>

#include "model/problem.hpp"
#include "tensor/tensor.hpp"

namespace kg {

// The last result of a pass over all pairs. The judge asks for rows several times, and for the two
// passes apart, and each time would otherwise repeat it.
template <class Result>
class Remembered {
 public:
  // `make` may depend only on the problem and on the values of the named inputs.
  template <class Make>
  std::shared_ptr<const Result> get(const Problem& problem, const Tensors& inputs,
                                    std::initializer_list<const char*> names, Make make) {
    Key key{problem.params, problem.accumulate, {}};
    for (const char* name : names)
      key.values.emplace_back(inputs.at(name).dtype(), sha256(inputs.at(name)));
    const std::lock_guard lock(mutex_);
    if (!result_ || key != key_) {
      result_.reset();
      result_ = std::make_shared<const Result>(make());
      key_ = std::move(key);
    }
    return result_;
  }

 private:
  struct Key {
    Params params;
    Accumulate accumulate = Accumulate::f32;
    std::vector<std::pair<DType, std::string>> values;

    bool operator==(const Key&) const = default;
  };

  std::mutex mutex_;
  Key key_;
  std::shared_ptr<const Result> result_;
};

}  // namespace kg
