#include "worker/messages.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/random.hpp"

namespace kg {
namespace {

[[noreturn]] void malformed() { throw Error("a malformed message"); }

// Walks a message in either direction. Both ends are the same build on the same machine, but a
// kernel that corrupts its worker can make it send anything.
template <bool reading>
class Wire {
 public:
  std::conditional_t<reading, std::string_view, std::string> bytes;

  template <typename T>
  requires std::is_arithmetic_v<T>
  void operator()(T& value) {
    if constexpr (reading) {
      if (bytes.size() < sizeof value) malformed();
      std::memcpy(&value, bytes.data(), sizeof value);
      bytes.remove_prefix(sizeof value);
    } else {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  void operator()(bool& value) { value = choice(value ? 1 : 0, 2) == 1; }
  void operator()(DType& value) {
    value = static_cast<DType>(choice(static_cast<size_t>(value), all_dtypes.size()));
  }
  void operator()(FindingKind& value) {
    value =
        static_cast<FindingKind>(choice(static_cast<size_t>(value), finding_kind_names().size()));
  }
  void operator()(Affinity& value) {
    value = static_cast<Affinity>(choice(static_cast<size_t>(value), 3));
  }
  void operator()(Extent& extent) {
    (*this)(extent.begin);
    (*this)(extent.end);
  }
  void operator()(std::string& text) {
    const size_t size = length(text.size());
    if constexpr (reading) {
      text = bytes.substr(0, size);
      bytes.remove_prefix(size);
    } else {
      bytes += text;
    }
  }
  template <typename T>
  void operator()(std::vector<T>& items) {
    const size_t size = length(items.size());
    for (size_t i = 0; i < size; ++i) (*this)(reading ? items.emplace_back() : items[i]);
  }
  template <typename T>
  void operator()(std::optional<T>& value) {
    if (choice(value ? 1 : 0, 2) == 1) (*this)(value ? *value : value.emplace());
  }
  template <typename T, typename Less>
  void operator()(std::map<std::string, T, Less>& map) {
    auto entry = map.begin();
    for (size_t left = length(map.size()); left > 0; --left) {
      std::string key = reading ? "" : entry->first;
      (*this)(key);
      (*this)(reading ? map[key] : (entry++)->second);
    }
  }
  template <typename... T>
  void operator()(std::variant<T...>& value) {
    const size_t index = choice(value.index(), sizeof...(T));
    size_t candidate = 0;
    if constexpr (reading)
      ((candidate++ == index ? void(value.template emplace<T>()) : void()), ...);
    std::visit(*this, value);
  }
  template <typename T>
  requires requires(T message) { message.fields(); }
  void operator()(T& message) {
    std::apply([&](auto&... field) { ((*this)(field), ...); }, message.fields());
  }

 private:
  size_t choice(size_t index, size_t choices) {
    auto byte = static_cast<uint8_t>(index);
    (*this)(byte);
    if (byte >= choices) malformed();
    return byte;
  }
  size_t length(size_t size) {
    (*this)(size);
    if (reading && size > bytes.size()) malformed();
    return size;
  }
};

template <typename Message>
std::string write(Message& message) {
  Wire<false> wire;
  wire(message);
  return std::move(wire.bytes);
}

template <typename Message>
Message read(std::string_view bytes) {
  Wire<true> wire{bytes};
  Message message;
  wire(message);
  if (!wire.bytes.empty()) malformed();
  return message;
}

}  // namespace

std::string serialize(AddressedRequest request) { return write(request); }
std::string serialize(Reply reply) { return write(reply); }
std::string serialize(Replay replay) { return write(replay); }
Replay parse_replay(std::string_view bytes) { return read<Replay>(bytes); }
AddressedRequest parse_request(std::string_view bytes) { return read<AddressedRequest>(bytes); }
Reply parse_reply(std::string_view bytes) { return read<Reply>(bytes); }

uint64_t add_to_fingerprint(uint64_t hash, const std::byte* memory, const BufferRef& buffer) {
  constexpr int64_t places = 16;
  // The last extent alone, since reading between sparse ones would bring pages into being.
  const int64_t begin = std::max(buffer.data.begin, buffer.extents.back().begin);
  const int64_t bytes = buffer.data.end - begin;
  const volatile std::byte* last = memory + buffer.data.end - 1;
  for (int64_t i = 0; i < places && bytes > 0; ++i)
    hash = mix(hash + static_cast<uint8_t>(*(last - bytes * i / places)));
  return hash;
}

}  // namespace kg
