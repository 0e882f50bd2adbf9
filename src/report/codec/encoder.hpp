// Writes as JSON any struct that has a `describe` function, as fields.hpp explains.
#pragma once

#include "base/params.hpp"
#include "json/writer.hpp"
#include "report/codec/fields.hpp"
#include "stats/paired.hpp"

namespace kg::codec {

class Encoder {
 public:
  explicit Encoder(JsonWriter& writer) : writer_(writer) {}

  template <typename T>
  void operator()(std::string_view key, const T& value) {
    if constexpr (is_a<T, std::optional>) {
      if (value) always(key, *value);
    } else if constexpr (requires { value.empty(); }) {
      if (!value.empty()) always(key, value);
    } else {
      always(key, value);
    }
  }
  void always(std::string_view key, const auto& value) {
    writer_.key(key);
    write(value);
  }
  void required(std::string_view key, const auto& value) { always(key, value); }
  void computed(std::string_view key, const auto& value) { (*this)(key, value); }
  void derived(std::string_view key, const auto& value, const auto& /*take*/) {
    (*this)(key, value);
  }
  void group(std::string_view key, const auto& body) {
    writer_.key(key);
    writer_.begin_object();
    body(*this);
    writer_.end();
  }

  template <typename T>
  void write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      writer_.string(names_of(Tag<T>{})[static_cast<size_t>(value)]);
    } else if constexpr (std::is_integral_v<T>) {
      writer_.integer(std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{value});
    } else if constexpr (is_a<T, std::vector>) {
      writer_.begin_array(std::is_arithmetic_v<typename T::value_type>);
      for (const auto& item : value) write(item);
      writer_.end();
    } else if constexpr (requires { typename T::mapped_type; }) {
      writer_.begin_object();
      for (const auto& [key, item] : value) always(key, item);
      writer_.end();
    } else {
      writer_.begin_object();
      // One description serves both directions, so it takes its struct as mutable.
      describe(*this, const_cast<T&>(value));
      writer_.end();
    }
  }
  template <typename T>
  void write(const ByName<T>& named) {
    writer_.begin_object();
    for (const T& item : named.items) always(item.name, item);
    writer_.end();
  }
  void write(const EmbeddedByName& embedded) {
    writer_.begin_object();
    for (auto& [key, json] : embedded.entries) always(key, Embedded{json});
    writer_.end();
  }
  void write(const Embedded& embedded) { writer_.embed(embedded.json); }
  void write(bool value) { writer_.boolean(value); }
  void write(double value) { writer_.number(value); }
  void write(std::string_view text) { writer_.string(text); }
  void write(const std::string& text) { writer_.string(text); }
  void write(const Interval& interval) { write(std::vector{interval.low, interval.high}); }
  void write(const Value& value) {
    std::visit([this](const auto& held) { write(held); }, value);
  }

 private:
  JsonWriter& writer_;
};

std::string encode_line(const auto& value) {
  JsonWriter writer(0);
  Encoder(writer).write(value);
  return writer.take();
}

std::string encode_file(const auto& value, size_t indented_depth) {
  JsonWriter writer(indented_depth);
  Encoder(writer).write(value);
  return writer.take() += '\n';
}

}  // namespace kg::codec
