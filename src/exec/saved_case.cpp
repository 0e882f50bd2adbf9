#include "exec/saved_case.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "exec/scene.hpp"
#include "tensor/tensor_file.hpp"

namespace kg {
namespace {

constexpr const char* saved_format = "kernelgate.saved/1";

// Readable, and safe in any shell and file system. It is named after its content, so that a later
// run never replaces what an earlier report points to.
std::string file_name_for(const std::string& id, const std::string& digest) {
  std::string name = id.substr(0, 100);
  const auto is_awkward = [](char c) {
    return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9');
  };
  std::ranges::replace_if(name, is_awkward, '_');
  name.erase(name.find_last_not_of('_') + 1);
  return fmt::format("{}-{}.safetensors", name.empty() ? "case" : name, digest.substr(0, 16));
}

SavedRecord write_named(const Path& folder, const std::string& id, const Safetensors& content) {
  const std::string bytes = to_safetensors(content);
  const std::string digest = sha256(bytes);
  const std::string name = file_name_for(id, digest);
  write_file_atomically(folder / name, bytes);
  return {folder.string(), name, digest};
}

std::string reference_group(size_t call) { return fmt::format("reference_{}", call); }
std::string indices_key(size_t call) { return reference_group(call) + "_indices"; }

// The report has none for these. It only tells which tensor of a damaged file has changed.
bool needs_own_digest(const std::string& key) {
  return key.starts_with("reference_") || key.starts_with("step.");
}
std::string short_digest(const Tensor& tensor) { return sha256(tensor).substr(0, 8); }

std::optional<Tensors> take(const Tensors& file, std::string_view group) {
  Tensors tensors = tensors_under(file, group);
  return tensors.empty() ? std::nullopt : std::optional(std::move(tensors));
}

}  // namespace

std::string saved_key(std::string_view group, std::string_view name) {
  return fmt::format("{}.{}", group, name);
}

void put_group(Tensors& file, std::string_view group, const Tensors& tensors) {
  for (const auto& [name, tensor] : tensors)
    file[saved_key(group, name)] = tensor.viewed_as(tensor.layout.without_broadcast());
}

const Tensors* SavedCase::outputs_of(Side side) const {
  const auto found = outputs.find(name_of(side));
  return found != outputs.end() ? &found->second : nullptr;
}

void SavedCase::write(const std::string& role, const Step& step, const Tensors& results,
                      const Cut& cut) {
  if (step.in_sequence()) return steps.record(role, results);
  if (role == "witness") {
    if (!results.empty()) outputs[role] = results;
    return;
  }
  auto call = std::ranges::find(reference_calls, cut, &ReferenceCall::cut);
  if (call == reference_calls.end()) call = reference_calls.insert(call, {cut, {}});
  for (const auto& [name, tensor] : results)
    call->results[role == "reference" ? name : saved_key(role, name)] = tensor;
}

std::optional<Tensors> SavedCase::read(const std::string& role, const Step& step, const Cut& cut) {
  if (step.in_sequence()) return steps.next(role);
  if (outputs.contains(role)) return outputs.at(role);
  const auto call = std::ranges::find(reference_calls, cut, &ReferenceCall::cut);
  if (call == reference_calls.end()) return std::nullopt;
  return role == "reference" ? call->results : take(call->results, role);
}

void create_save_folder(const Path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (problem) throw Error("--save {}: {}", folder.string(), problem.message());
  if (::access(folder.c_str(), W_OK | X_OK) != 0) throw system_error("--save " + folder.string());
}

SavedRecord save_case(const Path& folder, const std::string& id, const SavedCase& saved) {
  Safetensors content{.metadata = {{"format", saved_format},
                                   {"definition", saved.definition},
                                   {"case_sha256", saved.case_sha256},
                                   {"generated", join(saved.generated, "\n")},
                                   {"judged", saved.judged ? "true" : "false"}}};
  put_group(content.tensors, "input", saved.inputs);
  for (const auto& [role, tensors] : saved.outputs) put_group(content.tensors, role, tensors);
  for (size_t i = 0; i < saved.reference_calls.size(); ++i) {
    const auto& [cut, results] = saved.reference_calls[i];
    put_group(content.tensors, reference_group(i), results);
    if (!cut) continue;
    content.tensors[indices_key(i)] = Tensor::from_values(
        DType::i64, {std::ssize(*cut)}, std::vector<double>(cut->begin(), cut->end()));
  }
  put_group(content.tensors, "step", saved.steps.stored());
  for (const auto& [key, tensor] : content.tensors) {
    if (needs_own_digest(key)) content.metadata["sha256." + key] = short_digest(tensor);
  }
  return write_named(folder, id, content);
}

Path save_failure(const Path& folder, const std::string& id, const Scene& scene) {
  const Safetensors content{
      .tensors = scene.tensors,
      .metadata = {{"format", "kernelgate.failure/1"}, {"definition", scene.definition}}};
  return folder / "failures" / write_named(folder / "failures", id, content).file;
}

Path saved_file_in(const Path& folder, const SavedRecord& record) {
  return folder / Path(record.file).filename();
}

SavedCase load_saved_case(const Path& file) {
  auto [tensors, metadata] = load_safetensors(file);
  if (metadata["format"] != saved_format) {
    throw Error(R"({}: expected the format "{}" but got "{}")", file.string(), saved_format,
                metadata["format"]);
  }
  for (const auto& [key, tensor] : tensors) {
    if (needs_own_digest(key) && metadata["sha256." + key] != short_digest(tensor))
      throw Error("{}: the tensor {} has changed", file.string(), key);
  }
  SavedCase saved{.definition = metadata["definition"],
                  .case_sha256 = metadata["case_sha256"],
                  .inputs = take(tensors, "input").value_or(Tensors()),
                  .generated = split(metadata["generated"], '\n'),
                  .judged = metadata["judged"] == "true",
                  .steps = StepLog(tensors_under(tensors, "step"))};
  for (const char* role : {"candidate", "original", "witness"}) {
    if (auto outputs = take(tensors, role)) saved.outputs[role] = std::move(*outputs);
  }
  for (size_t i = 0; auto results = take(tensors, reference_group(i)); ++i) {
    ReferenceCall& call = saved.reference_calls.emplace_back(ReferenceCall{{}, *results});
    if (const auto indices = tensors.find(indices_key(i)); indices != tensors.end()) {
      const std::vector<double> values = indices->second.values();
      call.cut.emplace(values.begin(), values.end());
    }
  }
  return saved;
}

}  // namespace kg
