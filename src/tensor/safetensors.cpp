#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "json/text.hpp"
#include "tensor/limits.hpp"
#include "tensor/stored_tensor.hpp"

namespace kg {
namespace {

using Json = nlohmann::json;
using Extent = std::pair<int64_t, int64_t>;  // first byte, and one past the last

constexpr size_t length_bytes = 8;
constexpr size_t max_header_bytes = 100'000'000;  // the format's own limit
constexpr const char* metadata_key = "__metadata__";

// The format has no name for some dtypes, and no part of a byte. Such a tensor is saved as bytes,
// and the metadata has its own dtype and shape, as JSON, under its key after this.
constexpr std::string_view own_type_prefix = "kernelgate.type.";

bool needs_own_type(const Layout& layout) {
  return info(layout.dtype).safetensors_name.empty() ||
         layout.count() * bits_of(layout.dtype) % 8 != 0;
}

Shape sizes_at(const Json& entry, const char* field) {
  const auto is_size = [](const Json& one) {
    return one.is_number_unsigned() && one.get<int64_t>() >= 0;
  };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    throw Error("expected \"{}\" to be a list of sizes", field);
  }
  return list->get<Shape>();
}

Extent read_entry(const std::string& key, const Json& stored, size_t data_start, size_t data_bytes,
                  SafetensorsHeader& header) {
  const auto own = header.metadata.extract(std::string(own_type_prefix) + key);
  const Json entry = own ? Json::parse(own.mapped(), nullptr, false) : stored;
  const Shape shape = sizes_at(entry, "shape");
  const Shape ends = sizes_at(stored, "data_offsets");
  if (ends.size() != 2 || ends[0] > ends[1] || static_cast<size_t>(ends[1]) > data_bytes) {
    throw Error("its data_offsets do not lie within the file's {} bytes of data", data_bytes);
  }
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) throw Error("it has no dtype");
  const auto& dtype_name = entry["dtype"].get_ref<const std::string&>();
  const auto* known = std::ranges::find(all_dtypes, dtype_name,
                                        own ? &DTypeInfo::name : &DTypeInfo::safetensors_name);
  if (known == all_dtypes.end() || dtype_name.empty()) {
    header.unsupported[key] = dtype_name;
    return {ends[0], ends[1]};
  }
  const DType dtype = known->dtype;
  if (!within_limits(dtype, shape)) {
    throw Error("its shape is beyond the limit of rank {} or 2^40 bytes", max_rank);
  }
  const Layout layout = Layout::dense(dtype, shape);
  if (layout.bytes() != ends[1] - ends[0]) {
    throw Error("it claims {} {}, which is {} bytes, but has {}", name_of(dtype), to_string(shape),
                layout.bytes(), ends[1] - ends[0]);
  }
  header.tensors[key] = {layout, data_start + static_cast<size_t>(ends[0])};
  return {ends[0], ends[1]};
}

void check_disjoint(std::vector<Extent> extents) {
  std::erase_if(extents, [](const Extent& one) { return one.first == one.second; });
  std::ranges::sort(extents);
  for (size_t i = 1; i < extents.size(); ++i) {
    if (extents[i].first < extents[i - 1].second) throw Error("two of its tensors overlap");
  }
}

}  // namespace

SafetensorsHeader parse_safetensors(std::string_view file) {
  if (file.size() <= length_bytes || file[length_bytes] != '{') {
    throw Error("it is neither a .npy nor a safetensors file");
  }
  const uint64_t length = read_little_endian(file.substr(0, length_bytes));
  if (length > std::min(file.size() - length_bytes, max_header_bytes)) {
    throw Error("its header claims to take {} of the file's {} bytes", length, file.size());
  }
  const Json entries = JsonText(std::string(file.substr(length_bytes, length)), "header")
                           .parse(RepeatedKeys::refused);
  const size_t data_start = length_bytes + length;

  SafetensorsHeader header;
  std::vector<Extent> extents;
  const Json metadata = entries.value(metadata_key, Json());
  for (const auto& [name, value] : metadata.items()) {
    if (value.is_string()) header.metadata[name] = value.get<std::string>();
  }
  for (const auto& [key, entry] : entries.items()) {
    if (key == metadata_key) continue;
    try {
      extents.push_back(read_entry(key, entry, data_start, file.size() - data_start, header));
    } catch (const Error& error) {
      throw Error("the tensor \"{}\": {}", key, error.what());
    }
  }
  check_disjoint(std::move(extents));
  return header;
}

std::string format_safetensors(const SafetensorsHeader& header) {
  Json entries = Json::object();
  if (!header.metadata.empty()) entries[metadata_key] = header.metadata;
  for (const auto& [key, stored] : header.tensors) {
    if (key == metadata_key) throw Error("a tensor cannot be saved under the name {}", key);
    Layout layout = stored.layout;
    if (needs_own_type(layout)) {
      entries[metadata_key][std::string(own_type_prefix) + key] =
          Json{{"dtype", name_of(layout.dtype)}, {"shape", layout.shape}}.dump();
      layout = Layout::dense(DType::u8, {layout.bytes()});
    }
    const size_t end = stored.offset + static_cast<size_t>(layout.bytes());
    entries[key] = {{"dtype", info(layout.dtype).safetensors_name},
                    {"shape", layout.shape},
                    {"data_offsets", {stored.offset, end}}};
  }
  std::string text = entries.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  std::string length;
  for (size_t i = 0; i < length_bytes; ++i) length += static_cast<char>(text.size() >> 8 * i);
  return length + text;
}

}  // namespace kg
