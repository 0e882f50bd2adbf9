// Declares the tables of keys that a case file may have. They drive both the parsing and the
// suggestion for a misspelt key.
#pragma once

#include <array>

#include "suite/op_catalog.hpp"
#include "suite/source.hpp"

namespace kg {

// A key of an object in a case file, and what its value does to the Target being read.
template <typename Target>
struct Key {
  const char* name;
  void (*read)(Target&, Node);
};

// A key whose value is kept as it is written.
template <typename Target>
struct KeptKey {
  const char* name;
  Node Target::*field;
};

// The member's entry in a table of keys. Throws NodeError, suggesting one of `others` too.
template <typename Table>
const auto& find_key(const Table& table, const Member& member,
                     std::initializer_list<const char*> others = {}) {
  for (const auto& key : table) {
    if (member.key == key.name) return key;
  }
  std::vector<std::string> known = names_of(table);
  known.insert(known.end(), others.begin(), others.end());
  member.value.fail(unknown_name("key", member.key, known));
}

// Each lays one more layer (the defaults, the case, a variant) over what has been read.
void read_case_keys(CaseSource& source, Node layer);
void read_tensors(CaseSource& source, Node layer);
void read_tolerance(ToleranceSource& tolerance, Node layer);
void read_params(GivenParams& params, Node layer);
void read_kernel(std::optional<KernelSpec>& kernel, GivenParams& params, const CaseFile& file,
                 Node layer);

// Names go into ids and onto terminals, so each must be one printable line.
void check_label(std::string_view label, Node place);

std::span<const Key<CaseSource>> case_keys();
std::span<const KeptKey<TensorSource>> tensor_keys();  // all but "tolerance"
std::span<const KeptKey<ToleranceSource>> tolerance_keys();
std::vector<std::string> kernel_key_names();

// Each in the order of its enum.
inline constexpr auto role_names = std::to_array<std::string_view>({"input", "output", "inout"});
inline constexpr auto clock_names = std::to_array<std::string_view>({"wall", "device", "graph"});
inline constexpr auto cache_names = std::to_array<std::string_view>({"warm", "cold"});
inline constexpr auto accumulate_names = std::to_array<std::string_view>(
    {"f64", "f32", "tf32", "bf16", "f16", "i32", "fp8_tensor_core"});

}  // namespace kg
