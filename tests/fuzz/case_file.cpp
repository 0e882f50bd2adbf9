#include "fuzz.hpp"
#include "suite/suite.hpp"
#include "tensor/limits.hpp"

// Keys, params and layouts together. No kernel or tensor file is opened.
void kg::fuzz(std::string_view input) {
  const Case one = parse_single_case(input, "/");
  for (const TensorSpec& tensor : one.problem.tensors) {
    require(tensor.layout.span() <= max_tensor_bytes / code_bytes(tensor.layout.dtype));
    require(!tensor.is_written() || tensor.layout.is_nested());
  }
  const std::string written = to_case_file(one);
  try {
    require(parse_single_case(written, "/").id == one.id);
  } catch (const Error& error) {
    fmt::print(stderr, "{}does not read back: {}\n", written, error.what());
    require(false);
  }
  to_case_file(vary(one, {{"heads", int64_t{8}}, {"kv_len", int64_t{1} << 20}}));
}
