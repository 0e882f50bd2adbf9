// Which device a case runs on.
#include <algorithm>

#include "base/error.hpp"
#include "exec/kernels.hpp"

namespace kg {

std::string Kernels::device_for(const Case& one) {
  if (!options_.device.empty()) return options_.device;
  if (!one.device.empty()) return one.device;
  if (!one.skip.empty()) return "cpu";
  std::vector<KernelSpec> sides{without_params(one.candidate)};
  if (one.original) sides.push_back(without_params(*one.original));
  if (std::ranges::any_of(sides, needs_cuda)) return "cuda";

  const std::lock_guard lock(shared_->mutex);
  for (const auto& [known, device] : shared_->chosen_devices) {
    if (known == sides) return device;
  }
  const size_t loaded_before = shared_->kernels.size();
  const bool moves = belongs_on_cuda(sides);
  // The report lists only the kernels that have run.
  while (moves && shared_->kernels.size() > loaded_before) forget_newest();
  return shared_->chosen_devices.emplace_back(std::move(sides), moves ? "cuda" : "cpu").second;
}

// Triton's interpreter is a last resort. Only a Python kernel that has been loaded can tell whether
// it uses Triton.
bool Kernels::belongs_on_cuda(const std::vector<KernelSpec>& sides) {
  const auto any_side = [&](std::string_view language, const auto& condition) {
    for (size_t i = 0; i < sides.size(); ++i) {
      if (language_of(sides[i]) == language && condition(name_of(Side(i)), sides[i])) return true;
    }
    return false;
  };
  const auto try_on = [&](const std::string& device, const auto& role,
                          const KernelSpec& spec) -> const Kernel* {
    try {
      return &get(role, spec, device);
    } catch (const Error&) {
      return nullptr;  // it is reported when the case asks for that kernel
    }
  };
  const auto can_follow = [](const KernelSpec& spec) {
    const std::string_view language = language_of(spec);
    return language == "python" || language == "builtin" || language == "stored";
  };
  const auto prefers_cuda = [&](const auto& role, const KernelSpec& spec) {
    const Kernel* kernel = try_on("cpu", role, spec);
    return kernel != nullptr && kernel->affinity == Affinity::prefers_cuda;
  };
  const auto is_missing_there = [&](const auto& role, const KernelSpec& spec) {
    return try_on("cuda", role, spec) == nullptr;
  };
  return std::ranges::all_of(sides, can_follow) && any_side("python", prefers_cuda) &&
         unavailable("cuda").empty() && !any_side("builtin", is_missing_there);
}

}  // namespace kg
