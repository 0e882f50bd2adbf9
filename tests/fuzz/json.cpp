#include <nlohmann/json.hpp>

#include "fuzz.hpp"
#include "json/cleanup.hpp"
#include "json/text.hpp"

void kg::fuzz(std::string_view input) {
  const std::string strict = to_strict_json(input);
  require(strict.size() == input.size());
  // Whatever is strict JSON already must come through untouched.
  const bool is_strict =
      input.find('\0') == std::string_view::npos && nlohmann::json::accept(input);
  require(!is_strict || strict == input);

  const JsonText text(std::string(input), "input");
  const nlohmann::json parsed = text.parse();
  require(!is_strict || parsed == nlohmann::json::parse(input));
  require(text.parse_ordered().size() == parsed.size());
  text.locate(std::array<std::string, 2>{"a", "1"});
}
