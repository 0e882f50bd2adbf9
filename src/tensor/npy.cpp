#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/limits.hpp"
#include "tensor/stored_tensor.hpp"

namespace kg {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_header_bytes = 1 << 20;

struct Header {
  std::optional<std::string_view> descriptor;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    Header header;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (take("[")) throw Error("it holds records, not plain numbers");
        header.descriptor = quoted();
      } else if (key == "fortran_order") {
        header.fortran_order = truth();
      } else if (key == "shape") {
        header.shape = sizes();
      } else {
        throw Error("its header has a key other than descr, fortran_order and shape");
      }
      take(",");
    }
    return header;
  }

 private:
  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) throw Error("its header is malformed: expected {}", token);
  }
  bool truth() {
    if (take("True")) return true;
    expect("False");
    return false;
  }
  std::string_view quoted() {
    const char quote = take("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }
  Shape sizes() {
    Shape shape;
    expect("(");
    while (!take(")")) {
      if (shape.size() == max_rank) throw Error("its rank is above the limit of {}", max_rank);
      const auto [stop, problem] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (problem != std::errc()) throw Error("its header's shape is not a tuple of sizes");
      rest_.remove_prefix(static_cast<size_t>(stop - rest_.data()));
      take("L");  // Python 2
      take(",");
    }
    return shape;
  }

  std::string_view rest_;
};

DType dtype_of(std::string_view code, std::optional<DType> raw_dtype) {
  // ml_dtypes saves bf16 as raw bytes; from PyTorch it comes viewed as 16-bit integers.
  if (raw_dtype == DType::bf16 && (code == "V2" || code == "u2" || code == "i2"))
    return DType::bf16;
  const auto* plain = std::ranges::find(all_dtypes, code, &DTypeInfo::npy_code);
  if (plain != all_dtypes.end() && !code.empty()) return plain->dtype;
  if (code == "V2")
    throw Error("its dtype V2 can be read only as the bits of bf16; give the tensor that dtype");
  if (code == "V1") {
    if (raw_dtype && bits_of(*raw_dtype) <= 8 && (is_floating(*raw_dtype) || is_packed(*raw_dtype)))
      return *raw_dtype;
    throw Error("it holds raw bytes; give the tensor the dtype that they are of, such as f8e4m3");
  }
  throw Error("its dtype {} is not supported", code.substr(0, 16));
}

std::string_view header_text(std::string_view file) {
  constexpr size_t length_at = magic.size() + 2;
  if (file.size() < length_at + 4) throw Error("it ends inside its header");
  const int version = static_cast<unsigned char>(file[magic.size()]);
  if (version < 1 || version > 3) throw Error("expected .npy version 1 to 3 but got {}", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  const size_t length = read_little_endian(file.substr(length_at, length_bytes));
  const std::string_view rest = file.substr(length_at + length_bytes);
  if (length > std::min(rest.size(), max_header_bytes)) {
    throw Error("its header claims to take {} of the file's {} bytes", length, file.size());
  }
  return rest.substr(0, length);
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(magic); }

StoredTensor parse_npy(std::string_view file, std::optional<DType> raw_dtype) {
  if (!is_npy(file)) throw Error("it does not start as a .npy file does");
  const std::string_view text = header_text(file);
  const auto [descriptor, fortran_order, shape] = HeaderReader(text).read();
  if (!descriptor || !fortran_order || !shape) {
    throw Error("its header lacks descr, fortran_order or shape");
  }
  const size_t order_marks = descriptor->find_first_of("<>|=") == 0 ? 1 : 0;
  const DType dtype = dtype_of(descriptor->substr(order_marks), raw_dtype);
  if (!within_limits(dtype, *shape)) {
    throw Error("its shape {} is negative or beyond the limit of 2^40 bytes", to_string(*shape));
  }
  std::vector<int> order(shape->size());
  std::iota(order.begin(), order.end(), 0);
  if (*fortran_order) std::ranges::reverse(order);

  const Layout layout{dtype, *shape, strides_in_order(*shape, order)};
  const size_t offset = static_cast<size_t>(text.data() - file.data()) + text.size();
  const StoredTensor stored{layout, offset, descriptor->starts_with('>') && bits_of(dtype) > 8,
                            is_packed(dtype)};
  if (static_cast<size_t>(stored.bytes()) != file.size() - offset) {
    throw Error("its header claims {} {}, which is {} bytes, but {} follow", name_of(dtype),
                to_string(*shape), stored.bytes(), file.size() - offset);
  }
  return stored;
}

}  // namespace kg
