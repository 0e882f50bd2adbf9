#include "suite/tensor_files.hpp"

#include "base/text.hpp"
#include "ops/registry.hpp"

namespace kg {
namespace {

const Layout& stored_layout(const CaseSource& source, const TensorFile& file, DType raw_dtype,
                            Node place) {
  auto& headers = source.file->tensor_headers;
  const auto key = std::tuple(file.path, file.key, raw_dtype);
  if (const auto known = headers.find(key); known != headers.end()) return known->second;
  try {
    return headers.emplace(key, inspect({file.path, file.key, raw_dtype})).first->second;
  } catch (const Error& error) {
    place.fail(error.what());
  }
}

// As the case writes it, or each value of the param that holds it, with a space after each.
std::string spelling_of_dtype(const CaseSource& source, const TensorSource& entry) {
  const std::string name = entry.dtype ? entry.dtype.text() : "dtype";
  std::string spellings = name;
  if (const auto param = source.params.find(name); param != source.params.end())
    spellings = to_string(param->second.value);
  if (const auto axis = source.matrix.find(name); axis != source.matrix.end()) {
    for (const Given& given : axis->second) spellings += " " + to_string(given.value);
  }
  return lowercase(spellings) + " ";
}

// A .npy header names neither of ml_dtypes' two formats, so the case's word is all that tells.
void refuse_other_e4m3(const CaseSource& source, const TensorSpec& spec, const TensorSource& entry,
                       const TensorFile& file) {
  if (spec.layout.dtype != DType::f8e4m3 ||
      spelling_of_dtype(source, entry).find("float8_e4m3 ") == std::string::npos)
    return;
  try {
    inspect({file.path, file.key});
  } catch (const Error&) {
    entry.file.fail(
        "it holds raw bytes, and ml_dtypes' float8_e4m3, which has infinities, is not supported; "
        "convert the array, or write f8e4m3 if it is float8_e4m3fn");
  }
}

}  // namespace

TensorFile read_file_name(Node name, const Path& folder) {
  constexpr std::string_view extension = ".safetensors";
  const std::string& text = name.text();
  if (text.empty()) name.expected("a file such as \"x.npy\" or \"w.safetensors:key\"");
  // Folders and keys may both hold colons, so the extension says where the key starts.
  const size_t found = lowercase(text).find(std::string(extension) + ":");
  if (found == std::string::npos) return {resolve_path(folder, text)};
  const size_t colon = found + extension.size();
  return {resolve_path(folder, text.substr(0, colon)), text.substr(colon + 1)};
}

void fit_to_file(const CaseSource& source, TensorSpec& spec, const TensorSource& entry,
                 const TensorFile& file) {
  Layout& layout = spec.layout;
  const Layout& stored = stored_layout(source, file, layout.dtype, entry.file);
  refuse_other_e4m3(source, spec, entry, file);
  const auto differs = [&](std::string_view wanted, std::string_view got) {
    return fmt::format("expected {} to be {} but {} holds {}", entry.name, wanted,
                       entry.file.text(), got);
  };
  const bool is_open = is_custom(*source.op) && spec.part_of.empty();
  if (is_open && !entry.dtype && !spec.quantization) layout.dtype = stored.dtype;
  const bool is_converted =
      is_floating(stored.dtype)
          ? (spec.quantization ? bits_of(stored.dtype) > 8 : is_floating(part_type(layout.dtype)))
          : is_complex(stored.dtype) && is_complex(layout.dtype);
  if (layout.dtype != stored.dtype && !is_converted) {
    entry.file.fail(differs(name_of(layout.dtype), name_of(stored.dtype)) +
                    (spec.quantization ? "; only floats of 16 bits or more are quantized"
                                       : "; only floats are converted"));
  }
  // One scale may serve every block.
  if (!spec.part_of.empty() && broadcasts_to(stored.shape, layout.shape)) return;
  // Whether an op's tensor may be smaller, as a mask may, is for the op to say.
  if (!entry.shape && (is_open || broadcasts_to(stored.shape, layout.shape)))
    layout.shape = stored.shape;
  if (layout.shape == stored.shape) return;
  throw InvalidCase(entry.file,
                    differs(to_string(layout.shape), to_string(stored.shape)) +
                        (is_packed(stored.dtype) ? "; unsigned bytes are read as packed" : ""));
}

void check_file_of_codes(const CaseSource& source, const TensorSpec& spec, const TensorSpec& part) {
  const Node file = source.tensor(spec.name)->file;
  const DType codes = spec.layout.dtype;
  if (!part.has_own_values() &&
      stored_layout(source, spec.file.value(), codes, file).dtype == codes)
    file.fail(fmt::format("it holds codes, so {} needs a file or a fill too", part.name));
}

}  // namespace kg
