#pragma once

#include "model/report.hpp"
#include "oracle/reference_calls.hpp"

// What --save keeps of a case: one safetensors file that is enough to judge it again.
namespace kg {

struct SavedCase {
  std::string definition;
  std::string case_sha256;
  Tensors inputs;
  std::vector<std::string> generated;  // the inputs that `generate` wrote
  std::optional<Tensors> candidate;
  std::optional<Tensors> original;
  bool judged = false;
  std::vector<ReferenceCall> reference_calls;  // of a `custom` case, whose kernel may be gone
  Tensors steps;                               // of a sequence: its Tape
};

// With the definition and the inputs set.
SavedCase start_saved_case(const CaseResult& result, const Problem& problem, Tensors inputs);

// Throws Error unless files can be written there.
void create_save_folder(const Path& folder);

SavedRecord save_case(const Path& folder, const std::string& id, const SavedCase& saved);

// Never outside that folder, whatever the report says.
Path saved_file_in(const Path& folder, const SavedRecord& record);

// Throws Error when the file is damaged. Broadcast axes of inputs come with length 1.
SavedCase load_saved_case(const Path& file);

// As in "candidate.out". `group` is "input", "candidate" or "original".
std::string saved_key(std::string_view group, std::string_view name);

}  // namespace kg
