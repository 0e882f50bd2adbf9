#include "fuzz.hpp"
#include "tensor/stored_tensor.hpp"

void kg::fuzz(std::string_view input) {
  const StoredTensor stored = parse_npy(input, all_dtypes[input.size() % all_dtypes.size()].dtype);
  require(stored.offset + stored.bytes() <= input.size());
}
