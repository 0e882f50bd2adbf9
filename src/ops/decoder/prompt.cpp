#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "ops/decoder.hpp"

namespace kg {
namespace {

constexpr size_t max_prompt_bytes = 256 << 20;

// Numbers between spaces or commas, which a JSON list is too.
std::vector<int64_t> parse_ids(std::string_view text, const std::string& label) {
  constexpr std::string_view separators = " \t\r\n,[]";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<int64_t> ids;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(separators, at) - at);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), ids.emplace_back());
    if (error != std::errc() || end != word.end()) {
      throw Error("[decoder] {}: expected token ids, but item {} is \"{}\"; tokenise text first",
                  label, ids.size() - 1, word.substr(0, 40));
    }
    at += word.size();
  }
  return ids;
}

std::vector<int64_t> read_ids(const Path& path) {
  if (path.extension() != ".npy" && path.extension() != ".safetensors")
    return parse_ids(read_file(path, max_prompt_bytes), path.string());
  const Tensor ids = load({path});
  const bool is_one_row = ids.shape().empty() || ids.shape().back() == ids.count();
  if (is_floating(ids.dtype()) || !is_one_row) {
    throw Error("[decoder] {}: expected one row of integers but got {} {}", path.string(),
                name_of(ids.dtype()), to_string(ids.shape()));
  }
  std::vector<int64_t> whole;
  for (const double id : ids.values())
    whole.push_back(static_cast<int64_t>(std::clamp(id, -0x1p62, 0x1p62)));
  return whole;
}

}  // namespace

std::vector<int64_t> given_prompt(const Params& params) {
  const bool listed = params.contains("prompt");
  const bool filed = params.contains("prompt_file");
  if (listed && filed) throw Error(R"([decoder] give either "prompt" or "prompt_file", not both)");
  if (!listed && !filed) return {};
  std::vector<int64_t> ids =
      listed ? parse_ids(params.text("prompt"), "prompt") : read_ids(params.text("prompt_file"));
  if (ids.empty()) throw Error("[decoder] the prompt is empty");
  return ids;
}

}  // namespace kg
