#include <algorithm>

#include "base/text.hpp"
#include "suite/keys.hpp"
#include "suite/limits.hpp"

namespace kg {
namespace {

constexpr auto keys = std::to_array<KeptKey<TensorSource>>({
    {"role", &TensorSource::role},
    {"dtype", &TensorSource::dtype},
    {"quantized", &TensorSource::quantized},
    {"shape", &TensorSource::shape},
    {"strides", &TensorSource::strides},
    {"order", &TensorSource::order},
    {"offset", &TensorSource::offset},
    {"fill", &TensorSource::fill},
    {"file", &TensorSource::file},
    {"alias", &TensorSource::alias},
    {"sample_axis", &TensorSource::sample_axis},
    {"axes", &TensorSource::axes},
    {"constant", &TensorSource::constant},
    {"clobbered", &TensorSource::clobbered},
    {"probes", &TensorSource::probes},
    {"differentiable", &TensorSource::differentiable},
});

constexpr auto bounds = std::to_array<KeptKey<ToleranceSource>>({
    {"rtol", &ToleranceSource::rtol},
    {"atol", &ToleranceSource::atol},
    {"relative_l2", &ToleranceSource::relative_l2},
    {"ulp", &ToleranceSource::ulp},
});

Node unless_null(Node value) { return value && !value.is_null() ? value : Node(); }

// Of two keys that say the same thing in different ways, a later layer's replaces an earlier one's.
void keep_one(Node layer, const char* first_key, Node& first, const char* second_key,
              Node& second) {
  const bool has_first = static_cast<bool>(unless_null(layer.find(first_key)));
  const bool has_second = static_cast<bool>(unless_null(layer.find(second_key)));
  if (has_first && has_second) {
    second.fail(fmt::format("give either \"{}\" or \"{}\", not both", first_key, second_key));
  }
  if (has_first) second = {};
  if (has_second) first = {};
}

void read_tensor(TensorSource& tensor, Node layer) {
  tensor.place = layer;
  tensor.from_defaults = false;
  for (const Member& member : layer.members()) {
    if (member.key == "tolerance") {
      read_tolerance(tensor.tolerance, member.value);
    } else {
      tensor.*find_key(keys, member, {"tolerance"}).field = unless_null(member.value);
    }
  }
  keep_one(layer, "strides", tensor.strides, "order", tensor.order);
  keep_one(layer, "fill", tensor.fill, "file", tensor.file);
}

}  // namespace

std::span<const KeptKey<TensorSource>> tensor_keys() { return keys; }
std::span<const KeptKey<ToleranceSource>> tolerance_keys() { return bounds; }

const TensorSource* CaseSource::tensor(std::string_view name) const {
  const auto found = std::ranges::find(tensors, name, &TensorSource::name);
  return found == tensors.end() ? nullptr : &*found;
}

void read_tensors(CaseSource& source, Node layer) {
  std::vector<TensorSource>& tensors = source.tensors;
  for (const auto& [name, entry] : layer.members()) {
    check_label(name, entry);
    const auto known = std::ranges::find(tensors, name, &TensorSource::name);
    if (!entry.is_null()) {
      read_tensor(known != tensors.end() ? *known : tensors.emplace_back(TensorSource{name}),
                  entry);
    } else if (known != tensors.end()) {
      tensors.erase(known);
    }
    if (tensors.size() > max_tensors) {
      entry.fail(fmt::format("more tensors than the limit of {}", max_tensors));
    }
  }
}

void read_tolerance(ToleranceSource& tolerance, Node layer) {
  if (!layer.is_object()) {
    if (!layer.is_null() && !(layer.is_text() && lowercase(trim(layer.text())) == "exact")) {
      layer.expected("\"exact\", or an object with rtol, atol, relative_l2 or ulp,");
    }
    tolerance = {.exact = !layer.is_null()};
    return;
  }
  tolerance.exact = false;
  for (const Member& member : layer.members()) {
    tolerance.*find_key(bounds, member).field = unless_null(member.value);
  }
}

}  // namespace kg
