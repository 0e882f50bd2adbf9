// Attaches to a failure the calls and tensors that led to it, its scene, so that --save can store
// them and `debug` can make the calls again.
#pragma once

#include "check/check.hpp"
#include "exec/scene.hpp"

namespace kg {

// A run of the candidate, noted before further calls take its place.
class RunInQuestion {
 public:
  // Of the executor's latest run. `name` says on what, as in Scene.
  RunInQuestion(const Examination& exam, const Executor& executor, const Trial& trial,
                std::string name);

  // Enough to make its calls again. Null unless the run is for `debug`.
  std::shared_ptr<const Scene> scene() const;
  // Gives each of the candidate's observations its scene. `later` are the outputs of a run that was
  // not the trial's first.
  void attach_to(Observations& found, const Tensors* later = nullptr) const;

  // The runs that came between the first and this one, where its fault may need them.
  std::vector<std::shared_ptr<const Recording>> between;

 private:
  const Examination& exam_;
  const Trial& trial_;
  std::shared_ptr<const Recording> recording_;
  std::string name_;
};

constexpr const char* declared_values = "the declared values";

}  // namespace kg
