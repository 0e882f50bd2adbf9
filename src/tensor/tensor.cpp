#include "tensor/tensor.hpp"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/parallel.hpp"
#include "base/sha256.hpp"
#include "tensor/convert.hpp"
#include "tensor/packing.hpp"
#include "tensor/runs.hpp"

namespace kg {
namespace {

static_assert(std::endian::native == std::endian::little, "digests and files assume it");

constexpr int64_t block = 2048;               // elements that stay in the first-level cache
constexpr int64_t thread_share = 64 * block;  // enough work to be worth waking a thread

struct alignas(64) Scratch : std::array<std::byte, block * most_code_bytes> {};

template <typename T>
void move_as(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
             int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride * sizeof(T), from + i * from_stride * sizeof(T), sizeof(T));
  }
}

void move_elements(int64_t size, std::byte* to, int64_t to_stride, const std::byte* from,
                   int64_t from_stride, int64_t count) {
  if (to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * size);
    return;
  }
  if (size == 1) move_as<uint8_t>(to, to_stride, from, from_stride, count);
  if (size == 2) move_as<uint16_t>(to, to_stride, from, from_stride, count);
  if (size == 4) move_as<uint32_t>(to, to_stride, from, from_stride, count);
  if (size == 8) move_as<uint64_t>(to, to_stride, from, from_stride, count);
  if (size == 16) move_as<std::array<uint64_t, 2>>(to, to_stride, from, from_stride, count);
}

template <typename Visit>
void for_each_block(int64_t begin, int64_t end, Visit visit) {
  for (int64_t at = begin; at < end; at += block) visit(at, std::min(block, end - at));
}

// Both tensors with the axes in `a`'s storage order, so that `a` is walked front to back.
std::pair<Tensor, Tensor> in_storage_order(const Tensor& a, const Tensor& b) {
  Layout cut = a.layout.without_broadcast();
  Layout other = b.layout;
  other.shape = cut.shape;
  if (cut.is_row_major()) return {a.viewed_as(std::move(cut)), b.viewed_as(std::move(other))};
  const std::vector<int> order = cut.storage_order();
  return {a.viewed_as(cut.permuted(order)), b.viewed_as(other.permuted(order))};
}

}  // namespace

Tensor Tensor::allocate(DType dtype, const Shape& shape) {
  Tensor tensor{Layout::dense(dtype, shape)};
  const auto bytes = static_cast<size_t>(tensor.layout.bytes());
  constexpr size_t huge_page = size_t{2} << 20;
  // Faulting a large tensor in by small pages costs more than filling it.
  const bool huge = bytes >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page : 16, std::max<size_t>(bytes, 1)) != 0) {
    throw std::bad_alloc();
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  tensor.owner.reset(memory, std::free);
  tensor.data = static_cast<std::byte*>(memory);
  if (is_packed(dtype) && bytes > 0) tensor.data[bytes - 1] = {};  // no element has its top bits
  return tensor;
}

Tensor Tensor::from_values(DType dtype, const Shape& shape, std::span<const double> values) {
  Tensor tensor = allocate(dtype, shape);
  tensor.write(0, values);
  return tensor;
}

Tensor Tensor::parts() const {
  if (!is_complex(dtype())) return *this;
  Layout real{part_type(dtype()), layout.shape, layout.strides};
  for (int64_t& stride : real.strides) stride *= 2;
  real.shape.push_back(2);
  real.strides.push_back(1);
  return viewed_as(std::move(real));
}

Tensor complex_from(const Tensor& parts) {
  const Tensor dense = parts.layout.is_row_major() ? parts : parts.clone();
  return dense.viewed_as(Layout::dense(parts.dtype() == DType::f64 ? DType::c128 : DType::c64,
                                       {parts.shape().begin(), parts.shape().end() - 1}));
}

const std::byte* Tensor::codes(int64_t position, int64_t count, std::byte* scratch) const {
  const int64_t size = code_bytes(dtype());
  const int width = bits_of(dtype());
  const std::byte* result = scratch;
  for_each_run(layout, position, count, [&](int64_t offset, int64_t length, int64_t stride) {
    if (width < 8) {
      for (int64_t i = 0; i < length; ++i)
        scratch[i] = read_code(data, first_bit + (offset + i * stride) * width, width);
    } else if (length == count && stride == 1) {
      result = data + offset * size;
    } else {
      move_elements(size, scratch, 1, data + offset * size, stride, length);
    }
    scratch += length * size;
  });
  return result;
}

void Tensor::write_codes(int64_t position, int64_t count, const std::byte* codes) const {
  const int64_t size = code_bytes(dtype());
  const int width = bits_of(dtype());
  for_each_run(layout, position, count, [&](int64_t offset, int64_t length, int64_t stride) {
    if (width < 8) {
      for (int64_t i = 0; i < length; ++i)
        write_code(data, first_bit + (offset + i * stride) * width, width, codes[i]);
    } else {
      move_elements(size, data + offset * size, stride, codes, 1, length);
    }
    codes += length * size;
  });
}

void Tensor::read(int64_t position, std::span<double> values) const {
  Scratch scratch;
  for_each_block(0, std::ssize(values), [&](int64_t at, int64_t length) {
    decode(dtype(), codes(position + at, length, scratch.data()), values.subspan(at, length));
  });
}

void Tensor::write(int64_t position, std::span<const double> values) const {
  Scratch scratch;
  for_each_block(0, std::ssize(values), [&](int64_t at, int64_t length) {
    encode(dtype(), values.subspan(at, length), scratch.data());
    write_codes(position + at, length, scratch.data());
  });
}

double Tensor::at(int64_t position) const {
  double value = 0;
  read(position, {&value, 1});
  return value;
}

std::vector<double> Tensor::values() const {
  std::vector<double> all(count());
  read(0, all);
  return all;
}

Tensor Tensor::clone() const {
  Tensor result = allocate(dtype(), shape());
  copy(*this, result);
  return result;
}

Tensor Tensor::converted(DType to) const {
  if (to == dtype()) return *this;
  if (is_complex(to) && is_complex(dtype())) return complex_from(parts().converted(part_type(to)));
  Tensor result = allocate(to, shape());
  parallel_for(count(), thread_share, [&](int64_t begin, int64_t end) {
    std::array<double, block> wide;
    for_each_block(begin, end, [&](int64_t at, int64_t length) {
      const std::span part(wide.data(), length);
      read(at, part);
      result.write(at, part);
    });
  });
  return result;
}

void copy(const Tensor& from, const Tensor& to) {
  const auto pair = in_storage_order(to, from);
  const Tensor& target = pair.first;
  const int64_t count = target.count();
  // Where indices share an element, the last write must win on every run. Threads share no byte.
  const bool shares_bytes =
      is_packed(to.dtype()) && (to.first_bit != 0 || !target.layout.is_row_major());
  const bool serial = count <= thread_share || !target.layout.is_nested() || shares_bytes;
  parallel_for(count, serial ? count : thread_share, [&](int64_t begin, int64_t end) {
    Scratch scratch;
    for_each_block(begin, end, [&](int64_t at, int64_t length) {
      target.write_codes(at, length, pair.second.codes(at, length, scratch.data()));
    });
  });
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype()) return false;
  if (a.data == b.data && a.first_bit == b.first_bit && a.layout == b.layout) return true;
  const bool same_broadcast =
      a.layout.without_broadcast().shape == b.layout.without_broadcast().shape;
  const auto pair = same_broadcast ? in_storage_order(a, b) : std::pair(a, b);
  std::atomic<bool> same = true;
  parallel_for(pair.first.count(), thread_share, [&](int64_t begin, int64_t end) {
    Scratch left;
    Scratch right;
    for_each_block(begin, end, [&](int64_t at, int64_t length) {
      if (same && std::memcmp(pair.first.codes(at, length, left.data()),
                              pair.second.codes(at, length, right.data()),
                              length * code_bytes(a.dtype())) != 0) {
        same = false;
      }
    });
  });
  return same;
}

Tensors clone_all(const Tensors& tensors) {
  Tensors clones;
  for (const auto& [name, tensor] : tensors) clones[name] = tensor.clone();
  return clones;
}

bool all_same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::all_of(
      a, [&](const auto& entry) { return same_bits(entry.second, b.at(entry.first)); });
}

bool is_vastly_broadcast(const Layout& layout) {
  return layout.bytes() > int64_t{1} << 30 && layout.without_broadcast().count() < layout.count();
}

std::string sha256(const Tensor& tensor) {
  if (!is_vastly_broadcast(tensor.layout)) return sha256_of_elements(tensor);
  const Tensor stored = tensor.viewed_as(tensor.layout.without_broadcast());
  return sha256(sha256_of_elements(stored) + to_string(stored.shape()) + to_string(tensor.shape()));
}

std::string sha256_of_elements(const Tensor& tensor) {
  Sha256 hash;
  if (is_packed(tensor.dtype())) {
    hash.add(tensor.clone().data, tensor.layout.bytes());
    return hash.hex();
  }
  Scratch scratch;
  for_each_block(0, tensor.count(), [&](int64_t at, int64_t length) {
    hash.add(tensor.codes(at, length, scratch.data()), length * code_bytes(tensor.dtype()));
  });
  return hash.hex();
}

}  // namespace kg
