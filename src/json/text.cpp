#include "json/text.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/error.hpp"
#include "json/cleanup.hpp"

namespace kg {
namespace {

// An iterator that shares its position, since the parser does not tell its handler where it is.
struct SharedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char** position;

  char operator*() const { return **position; }
  SharedCursor& operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const SharedCursor& other) const { return *position == *other.position; }
};

// The parser's words without its own prefix, and without the raw bytes that it quotes.
std::string cause_of(std::string_view message) {
  if (message.find("ill-formed UTF-8") != std::string_view::npos) {
    return "the text is neither UTF-8 nor UTF-16; save it as UTF-8";
  }
  for (const std::string_view prefix_end : {"] ", " - "}) {
    const size_t found = message.find(prefix_end);
    if (found != std::string_view::npos) message.remove_prefix(found + prefix_end.size());
  }
  return fmt::format("not valid JSON: {}",
                     message.substr(0, message.find("; last read")).substr(0, 200));
}

// For what word processors, Python and chat programs leave where JSON was meant.
std::string_view advice_on(std::string_view rest) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> known{{
      {"'", "; put text in double quotes"},
      {"\u201C", "; replace the curly quotes with straight ones"},
      {"\u201D", "; replace the curly quotes with straight ones"},
      {"\u00A0", "; replace the no-break space with a plain one"},
      {"True", "; write true"},
      {"False", "; write false"},
      {"None", "; write null"},
      {"# ", "; a comment starts with //"},
      {"```", "; remove the Markdown fence"},
  }};
  for (const auto& [start, advice] : known) {
    if (rest.starts_with(start)) return advice;
  }
  return "";
}

}  // namespace

// A SAX handler that builds the document, and notes where the value at `wanted` starts.
template <typename Json>
class JsonText::Builder {
 public:
  Builder(const JsonText& source, RepeatedKeys repeats, std::span<const std::string> wanted = {})
      : source_(source),
        strict_(to_strict_json(source.text_)),
        repeats_(repeats),
        wanted_(wanted) {}

  Json build() {
    const char* end = strict_.data() + strict_.size();
    nlohmann::json::sax_parse(SharedCursor{&cursor_}, SharedCursor{&end}, this);
    return std::move(root_);
  }
  size_t wanted_offset() const { return wanted_offset_; }

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(int64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  bool string(std::string& value) { return scalar(value); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool number_unsigned(uint64_t value) {
    begin_value();
    const auto bare = leading_non_finite(std::string_view(source_.text_).substr(token_start_));
    return add(bare ? Json(*bare) : Json(value));
  }
  bool start_object(size_t /*size*/) { return open(true); }
  bool start_array(size_t /*size*/) { return open(false); }
  bool key(std::string& name) {
    next_token();
    Level& level = levels_.back();
    const auto [member, is_new] = level.members.try_emplace(name);
    if (!is_new && repeats_ == RepeatedKeys::refused) {
      throw Error("{}: the key \"{}\" is repeated", source_.place(token_start_), name);
    }
    if (is_new && keeps_order) level.order.push_back(&*member);
    level.slot = &member->second;
    if (is_next_wanted()) note_step(name);
    return true;
  }
  bool end_array() { return close(std::move(levels_.back().items)); }
  bool end_object() {
    if constexpr (keeps_order) {
      typename Json::object_t object;
      object.reserve(levels_.back().order.size());
      for (auto* member : levels_.back().order) object.emplace_back(std::move(*member));
      return close(std::move(object));
    } else {
      return close(std::move(levels_.back().members));
    }
  }
  bool parse_error(size_t bytes_read, const std::string& /*token*/, const std::exception& error) {
    const bool cut_short = bytes_read > strict_.size();
    next_token();
    const std::string_view advice = advice_on(std::string_view(strict_).substr(token_start_));
    throw Error("{}: {}{}", source_.place(std::max<size_t>(bytes_read, 1) - 1),
                cause_of(error.what()), cut_short ? "; it is empty or truncated" : advice);
  }

 private:
  static constexpr bool keeps_order = std::is_same_v<Json, nlohmann::ordered_json>;
  using Members = std::map<std::string, Json, std::less<>>;

  // An array or object that is still open.
  struct Level {
    bool is_object = false;
    std::vector<Json> items;
    Members members;
    std::vector<typename Members::value_type*> order;
    Json* slot = nullptr;  // of the latest key
  };

  void next_token() {
    token_start_ = std::min(strict_.find_first_not_of(" \t\r\n,:", token_end_), strict_.size());
    token_end_ = static_cast<size_t>(cursor_ - strict_.data());
  }
  void begin_value() {
    next_token();
    if (levels_.empty()) {
      wanted_offset_ = token_start_;
    } else if (!levels_.back().is_object && is_next_wanted()) {
      note_step(std::to_string(levels_.back().items.size()));
    }
  }
  bool is_next_wanted() const {
    return matched_ < wanted_.size() && levels_.size() == matched_ + 1;
  }
  void note_step(const std::string& step) {
    if (step != wanted_[matched_]) return;
    wanted_offset_ = token_start_;
    ++matched_;
  }

  bool scalar(Json value) {
    begin_value();
    return add(std::move(value));
  }
  bool open(bool is_object) {
    begin_value();
    if (levels_.size() == max_depth) {
      throw Error("{}: nested deeper than the limit of {}", source_.place(token_start_), max_depth);
    }
    levels_.emplace_back().is_object = is_object;
    return true;
  }
  bool close(Json container) {
    next_token();
    levels_.pop_back();
    return add(std::move(container));
  }
  bool add(Json value) {
    if (levels_.size() <= matched_) wanted_ = {};  // the last step found has ended
    if (levels_.empty()) {
      root_ = std::move(value);
    } else if (levels_.back().is_object) {
      *levels_.back().slot = std::move(value);
    } else {
      levels_.back().items.push_back(std::move(value));
    }
    return true;
  }

  const JsonText& source_;
  const std::string strict_;
  const RepeatedKeys repeats_;
  const char* cursor_ = strict_.data();
  size_t token_start_ = 0;
  size_t token_end_ = 0;
  std::vector<Level> levels_;
  Json root_;

  std::span<const std::string> wanted_;
  size_t matched_ = 0;
  size_t wanted_offset_ = 0;
};

JsonText::JsonText(std::string bytes, std::string label) : label_(std::move(label)) {
  try {
    text_ = decode_json_text(std::move(bytes));
  } catch (const Error& error) {
    throw Error("{}: {}", place(0), error.what());
  }
  if (text_.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw Error("{}: expected JSON but it is empty", place(0));
  }
}

JsonText JsonText::read(const Path& path, size_t max_bytes) {
  if (path == "-") return {read_file("/dev/stdin", max_bytes), "stdin"};
  return {read_file(path, max_bytes), path.string()};
}

nlohmann::json JsonText::parse(RepeatedKeys repeats) const {
  return Builder<nlohmann::json>(*this, repeats).build();
}

nlohmann::ordered_json JsonText::parse_ordered(RepeatedKeys repeats) const {
  return Builder<nlohmann::ordered_json>(*this, repeats).build();
}

std::string JsonText::locate(std::span<const std::string> path) const {
  Builder<nlohmann::json> builder(*this, RepeatedKeys::last_wins, path);
  builder.build();
  return place(builder.wanted_offset());
}

std::string JsonText::place(size_t offset) const {
  size_t line = 1;
  size_t column = 1;
  for (size_t at = 0; at < std::min(offset, text_.size()); ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) {
      ++line;
      column = 1;
    } else if ((text_[at] & 0xC0) != 0x80) {  // characters count, not bytes
      ++column;
    }
  }
  return fmt::format("{}:{}:{}", label_, line, column);
}

}  // namespace kg
