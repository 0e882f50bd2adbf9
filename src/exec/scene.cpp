#include "exec/scene.hpp"

namespace kg {

Replay replay_of(const Scene& scene) {
  const Recording& first = *scene.runs.front();
  const Loadable& loadable = first.loadable;
  Replay replay{first.binding.arena_bytes};
  replay.steps.push_back(
      {{}, LoadRequest{first.device, loadable.target, loadable.symbol, loadable.command}});
  replay.steps.push_back({first.memory, first.binding});
  for (const auto& run : scene.runs) {
    if (run->binding.params != first.binding.params)
      replay.steps.push_back({run->memory, BindRequest{.params = run->binding.params}});
    const size_t start = replay.steps.size();
    replay.steps.insert(replay.steps.end(), run->calls.begin(), run->calls.end());
    // Prepare may have tried the kernel out.
    replay.steps[start].patches = run->memory;
  }
  replay.steps.push_back({{}, ReleaseRequest{}});
  return replay;
}

}  // namespace kg
