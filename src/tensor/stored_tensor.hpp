// Parses the headers of .npy and safetensors files. tensor_file.hpp loads the data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/layout.hpp"

namespace kg {

// Where a tensor lies in a file. Its parser has checked that it lies wholly inside.
struct StoredTensor {
  Layout layout;
  size_t offset = 0;
  bool big_endian = false;
  bool is_unpacked = false;  // an element of under 8 bits has a byte to itself

  int64_t bytes() const { return is_unpacked ? layout.count() : layout.bytes(); }
};

// The parsers take a whole file, read only its header, and throw Error when that is wrong.

bool is_npy(std::string_view file);
StoredTensor parse_npy(std::string_view file, std::optional<DType> raw_dtype);

struct SafetensorsHeader {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> unsupported;  // the other keys, each with its dtype's name
  std::map<std::string, std::string> metadata;
};

SafetensorsHeader parse_safetensors(std::string_view file);
// The bytes before the first tensor. Offsets count from their end, which is aligned to 8.
std::string format_safetensors(const SafetensorsHeader& header);

inline uint64_t read_little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

}  // namespace kg
