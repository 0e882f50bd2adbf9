// Writes and reads what --save keeps of a case: one safetensors file that is enough to judge it
// again.
#pragma once

#include "base/files.hpp"
#include "exec/step_log.hpp"
#include "model/evidence.hpp"

namespace kg {

// The indices kept of each `sample_axis`; nothing for whole tensors.
using Cut = std::optional<std::vector<int64_t>>;

struct ReferenceCall {
  Cut cut;
  // Each output, and NAME_scale for some. What else was made of those rows is under ROLE.NAME.
  Tensors results;
};

struct SavedCase {
  std::string definition;
  std::string case_sha256;
  Tensors inputs;
  std::vector<std::string> generated;  // the inputs that `generate` wrote
  // By role, at the end of the first run on those inputs.
  std::map<std::string, Tensors> outputs;
  bool judged = false;
  std::vector<ReferenceCall> reference_calls;  // of a `custom` case, whose kernel may be gone
  StepLog steps;                               // of a sequence

  const Tensors* outputs_of(Side side) const;  // null when it gave none

  // What the kernel in a role gave at a step. Steps are read back in the order of their writing.
  void write(const std::string& role, const Step& step, const Tensors& results,
             const Cut& cut = {});
  std::optional<Tensors> read(const std::string& role, const Step& step, const Cut& cut = {});
};

// Throws Error unless files can be written there.
void create_save_folder(const Path& folder);

SavedRecord save_case(const Path& folder, const std::string& id, const SavedCase& saved);

// Gives the path of the file.
Path save_failure(const Path& folder, const std::string& id, const Scene& scene);

// Never outside that folder, whatever the report says.
Path saved_file_in(const Path& folder, const SavedRecord& record);

// Throws Error when the file is damaged. Broadcast axes of inputs come with length 1.
SavedCase load_saved_case(const Path& file);

// As in "candidate.out". `group` is "input", "candidate" or "original".
std::string saved_key(std::string_view group, std::string_view name);
// Adds each under such a key.
void put_group(Tensors& file, std::string_view group, const Tensors& tensors);

}  // namespace kg
