#include "fuzz.hpp"
#include "tensor/stored_tensor.hpp"

void kg::fuzz(std::string_view input) {
  for (const auto& [key, stored] : parse_safetensors(input).tensors) {
    require(stored.offset + stored.bytes() <= input.size());
  }
}
