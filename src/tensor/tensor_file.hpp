// Loads tensors from .npy and safetensors files, and writes the latter.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "tensor/tensor.hpp"

namespace kg {

// A .npy file, or one key of a safetensors file (which may be left out if it has only one).
struct TensorFile {
  Path path;
  std::string key;
  // What raw or unsigned bytes stand for, where a file cannot name the dtype.
  std::optional<DType> raw_dtype;

  bool operator==(const TensorFile&) const = default;
};

// Reads the header alone, and throws Error if it does not fit the file's size.
Layout inspect(const TensorFile& file);
// Little-endian, and mapped rather than copied where the file allows.
Tensor load(const TensorFile& file);

struct Safetensors {
  Tensors tensors;
  std::map<std::string, std::string> metadata;
};

Safetensors load_safetensors(const Path& path);
std::string to_safetensors(const Safetensors& content);  // the bytes of a file

}  // namespace kg
