// Reads JSON into any struct that has a `describe` function, as fields.hpp explains.
#pragma once

#include <span>
#include <utility>

#include "json/node.hpp"
#include "report/codec/fields.hpp"
#include "stats/paired.hpp"

namespace kg::codec {

enum class UnknownKeys : uint8_t { ignored, refused };

class Decoder {
 public:
  // Throws Error naming the place of whatever does not fit.
  template <typename T>
  static T decode(const Node& node, UnknownKeys unknown = UnknownKeys::ignored) {
    T value{};
    Decoder(node, unknown).read(node, value);
    return value;
  }

  void operator()(std::string_view key, auto&& target) {
    if (const auto found = find(key)) read(found, target);
  }
  void always(std::string_view key, auto&& target) { (*this)(key, target); }
  void required(std::string_view key, auto&& target) {
    if (!object_.find_set(key)) missing_key_ = key;
    (*this)(key, target);
  }
  void computed(std::string_view key, const auto& /*value*/) { find(key); }
  template <typename T>
  void derived(std::string_view key, const T& /*value*/, const auto& take) {
    if (const auto found = find(key)) take(decode<T>(found, unknown_));
  }
  void group(std::string_view key, const auto& body) {
    if (const auto found = find(key)) read_object(found, body);
  }
  // Reports a problem with the object as a whole, if there is one, after any misspelt key.
  void reject_if(const std::string& problem) const;

 private:
  Decoder(const Node& object, UnknownKeys unknown) : object_(object), unknown_(unknown) {}

  Node find(std::string_view key);
  void check_keys() const;

  void read_object(const Node& node, const auto& body) const {
    if (!node.is_object()) node.expected("an object");
    Decoder fields(node, unknown_);
    body(fields);
    fields.check_keys();
  }

  template <typename T>
  void read(const Node& node, T& target) const {
    if constexpr (std::is_enum_v<T>) {
      target = static_cast<T>(node.choice(names_of(Tag<T>{})));
    } else if constexpr (std::is_integral_v<T>) {
      if (!std::in_range<T>(node.integer())) node.fail("the number is out of range");
      target = static_cast<T>(node.integer());
    } else if constexpr (is_a<T, std::optional>) {
      read(node, target.emplace());
    } else if constexpr (is_a<T, std::vector>) {
      for (const Node& item : node.items()) read(item, target.emplace_back());
    } else if constexpr (is_a<T, std::map>) {
      for (const auto& [key, item] : node.members()) read(item, target[std::string(key)]);
    } else {
      if constexpr (requires { from_shorthand(Tag<T>{}, std::string()); }) {
        if (!node.is_object() && !node.is_array()) {
          target = from_shorthand(Tag<T>{}, std::string(node.text()));
          return;
        }
      }
      read_object(node, [&](Decoder& fields) { describe(fields, target); });
    }
  }
  template <typename T>
  void read(const Node& node, ByName<T>& named) const {
    for (const auto& [key, item] : node.members()) {
      named.items.emplace_back().name = key;
      read(item, named.items.back());
    }
  }
  static void read(const Node& node, EmbeddedByName& embedded);
  static void read(const Node& node, Embedded& embedded) { embedded.json = node.dump(); }
  static void read(const Node& node, bool& target) { target = node.flag(); }
  static void read(const Node& node, uint64_t& target) { target = node.unsigned_integer(); }
  static void read(const Node& node, double& target) { target = node.number(); }
  static void read(const Node& node, std::string& target) { target = node.text(); }
  static void read(const Node& node, Value& target) { target = node.scalar_or_json(); }
  static void read(const Node& node, Interval& target);
  static void read(const Node& node, Params& target);

  Node object_;
  UnknownKeys unknown_;
  std::string_view missing_key_;
  std::vector<std::string> known_keys_;  // kept only when unknown ones are refused
};

}  // namespace kg::codec
