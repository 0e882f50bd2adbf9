#include "exec/saved_executor.hpp"

#include "base/error.hpp"
#include "suite/sequence.hpp"

namespace kg {
namespace {

class SavedExecutor final : public Executor {
 public:
  SavedExecutor(const Case& one, Side side, SavedCase& saved)
      : Executor(steps_of(one, one.kernel_of(side))),
        problem_(one.problem),
        role_(name_of(side)),
        saved_(saved) {}

  CallResult call(const Step& step, const Tensors& /*inputs*/,
                  const CallSetting& /*setting*/) override {
    const std::optional<Tensors> outputs = saved_.read(role_, step);
    if (!outputs) return {.faults = {{FindingKind::kernel_error, "its call did not return"}}};
    return {true, {}, fitted(problem_, &TensorSpec::is_written, role_, *outputs)};
  }

  bool is_live() const override { return false; }

 private:
  const Problem& problem_;
  std::string role_;
  SavedCase& saved_;
};

}  // namespace

Tensors fitted(const Problem& problem, bool (TensorSpec::*wanted)() const, std::string_view group,
               const Tensors& saved) {
  Tensors tensors;
  for (const TensorSpec& spec : problem.tensors) {
    if (!(spec.*wanted)()) continue;
    const auto found = saved.find(spec.name);
    if (found == saved.end() || found->second.dtype() != spec.layout.dtype ||
        !broadcasts_to(found->second.shape(), spec.layout.shape) ||
        (!spec.is_read() && found->second.shape() != spec.layout.shape)) {
      throw Error("it has no tensor {} of type {} {}", saved_key(group, spec.name),
                  name_of(spec.layout.dtype), to_string(spec.layout.shape));
    }
    tensors[spec.name] =
        found->second.viewed_as(found->second.layout.broadcast_to(spec.layout.shape));
  }
  return tensors;
}

Sides saved_sides(const Case& one, SavedCase& saved) {
  Sides sides{.candidate = std::make_unique<SavedExecutor>(one, Side::candidate, saved)};
  if (one.original) sides.original = std::make_unique<SavedExecutor>(one, Side::original, saved);
  return sides;
}

}  // namespace kg
