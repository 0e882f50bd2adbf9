// Lets one list of fields both write and read a struct as JSON. A struct is described by a function
// in the namespace `codec`:
//
//   void describe(auto& field, Shard& shard) { field("index", shard.index); }
//
// where `field` is an Encoder or a Decoder, which both offer:
//
//   field(key, x)                left out when empty; keeps its default when absent
//   field.always(key, x)         written even when empty
//   field.required(key, x)       written even when empty, and an error when absent
//   field.derived(key, x, take)  writes x; hands what it reads to `take`
//   field.computed(key, x)       writes x, and reads nothing
//   field.group(key, body)       an object with the fields that `body(field)` describes
//
// An enum is described by `names_of(Tag<Enum>)`, which lists its names in order.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace kg::codec {

template <typename T>
struct Tag {};

// Text that is itself JSON, and sits in the file as such.
struct Embedded {
  std::string& json;
  bool empty() const { return json.empty(); }
};

struct EmbeddedByName {
  std::map<std::string, std::string>& entries;
  bool empty() const { return entries.empty(); }
};

// Structs with a `name`, as an object with those keys.
template <typename T>
struct ByName {
  std::vector<T>& items;
  bool empty() const { return items.empty(); }
};

template <typename T>
ByName<T> by_name(std::vector<T>& items) {
  return {items};
}

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

}  // namespace kg::codec
