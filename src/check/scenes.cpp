#include "check/scenes.hpp"

#include "suite/suite.hpp"

namespace kg {

RunInQuestion::RunInQuestion(const Examination& exam, const Executor& executor, const Trial& trial,
                             std::string name)
    : exam_(exam), trial_(trial), recording_(executor.recording()), name_(std::move(name)) {}

std::shared_ptr<const Scene> RunInQuestion::scene() const {
  return recording_ ? std::make_shared<Scene>(Scene{.runs = {recording_}, .name = name_}) : nullptr;
}

void RunInQuestion::attach_to(Observations& found, const Tensors* later) const {
  if (found.empty() || (!recording_ && !exam_.saves_failures)) return;
  const auto scene = std::make_shared<Scene>(Scene{.name = name_});
  const auto& first = exam_.evidence.declared_scene;
  if (first && first->runs[0] != recording_ &&
      (later != nullptr || has_kind(found, FindingKind::stale_result))) {
    scene->runs = first->runs;
    scene->runs.insert(scene->runs.end(), between.begin(), between.end());
    scene->name += between.empty()
                       ? ", after a first call on the declared ones"
                       : fmt::format(", after {} calls on the declared ones", scene->runs.size());
  }
  if (recording_) scene->runs.push_back(recording_);
  if (exam_.saves_failures) {
    scene->tensors = trial_.failure_tensors(later != nullptr && !later->empty() ? later : nullptr);
    for (auto& [name, tensor] : scene->tensors) {
      if (!tensor.owner) tensor = tensor.clone();  // a sequence's inputs end with its arena
    }
    scene->definition = to_case_file(exam_.definition);
  }
  for (Observation& seen : found) seen.scene = scene;
}

}  // namespace kg
