#include "judge/bits.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <numeric>

#include "judge/pattern.hpp"
#include "tensor/packing.hpp"

namespace kg {
namespace {

// Calls visit(position, a, b) with each element's bytes in two tensors of one shape and dtype.
template <typename Visit>
void for_each_element_pair(const Tensor& a, const Tensor& b, Visit visit) {
  constexpr int64_t block = 1024;
  std::array<std::byte, block * most_code_bytes> left_scratch;
  std::array<std::byte, block * most_code_bytes> right_scratch;
  const int64_t size = code_bytes(a.dtype());
  for (int64_t at = 0, total = a.count(); at < total; at += block) {
    const int64_t count = std::min(block, total - at);
    const std::byte* left = a.codes(at, count, left_scratch.data());
    const std::byte* right = b.codes(at, count, right_scratch.data());
    for (int64_t i = 0; i < count; ++i)
      visit(at + i, std::span(left + i * size, size), std::span(right + i * size, size));
  }
}

bool is_poison(DType dtype, std::span<const std::byte> element, uint8_t poison) {
  if (!is_packed(dtype))
    return std::ranges::all_of(element, [&](std::byte byte) { return byte == std::byte{poison}; });
  const std::array bytes{std::byte{poison}, std::byte{poison}};
  const int width = bits_of(dtype);
  for (int bit = 0; bit < 8; bit += std::gcd(width, 8)) {
    if (read_code(bytes.data(), bit, width) == element[0]) return true;
  }
  return false;
}

std::string value_at(const Tensor& tensor, int64_t position) {
  if (!is_complex(tensor.dtype())) return fmt::to_string(tensor.at(position));
  return fmt::format("{}{:+}i", tensor.at(position), tensor.parts().at(2 * position + 1));
}

}  // namespace

std::optional<Observation> unwritten_elements(const Problem& problem, const Tensors& first,
                                              uint8_t first_poison, const Tensors& second,
                                              uint8_t second_poison) {
  for (const auto& [name, tensor] : first) {
    const TensorSpec& spec = problem.tensor(name);
    WrongElements unwritten(spec);
    int64_t example = 0;
    // One part of a complex number is too often zero to tell anything by a single poison.
    const size_t parts = is_complex(tensor.dtype()) && first_poison != second_poison ? 2 : 1;
    for_each_element_pair(tensor, second.at(name), [&](int64_t position, auto before, auto after) {
      const size_t size = before.size() / parts;
      const auto is_untouched = [&](size_t at) {
        return is_poison(tensor.dtype(), before.subspan(at, size), first_poison) &&
               is_poison(tensor.dtype(), after.subspan(at, size), second_poison);
      };
      if (!is_untouched(0) && !is_untouched(before.size() - size)) return;
      if (unwritten.count() == 0) example = position;
      unwritten.add(position);
    });
    if (unwritten.count() == 0) continue;
    const std::string pattern = unwritten.pattern();
    return Observation{
        .kind = FindingKind::unwritten_output,
        .message =
            fmt::format("{}: {} of {} elements never written{}, starting at {}", name,
                        unwritten.count(), tensor.count(),
                        pattern.empty() ? "" : " (" + pattern + ")", element_name(spec, example)),
        .output = name,
        .map = unwritten.map()};
  }
  return std::nullopt;
}

bool holds_poison(const Problem& problem, const Tensors& outputs, uint8_t poison) {
  return unwritten_elements(problem, outputs, poison, outputs, poison).has_value();
}

bool is_all_poison(const Tensor& tensor, uint8_t poison) {
  bool all = tensor.count() > 0;
  for_each_element_pair(tensor, tensor, [&](int64_t, auto element, auto) {
    all = all && is_poison(tensor.dtype(), element, poison);
  });
  return all;
}

std::string describe_difference(const Problem& problem, const Tensors& first,
                                const Tensors& second) {
  for (const auto& [name, tensor] : first) {
    const Tensor& other = second.at(name);
    int64_t count = 0;
    int64_t example = 0;
    for_each_element_pair(tensor, other, [&](int64_t position, auto a, auto b) {
      if (!std::ranges::equal(a, b) && count++ == 0) example = position;
    });
    if (count == 0) continue;
    return fmt::format("{} of {} elements differ, the first being {}: {} against {}", count,
                       tensor.count(), element_name(problem.tensor(name), example),
                       value_at(tensor, example), value_at(other, example));
  }
  return "";
}

std::string digest_of(const Tensors& outputs) {
  std::string digest;
  for (const auto& output : outputs) digest += sha256(output.second);
  return digest;
}

}  // namespace kg
