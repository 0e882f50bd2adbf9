#include "model/case.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {

std::string parse_device(const std::string& text) {
  std::string name = lowercase(text);
  if (name == "cpu" || name == "cuda") return name;
  const std::string index = name.starts_with("cuda:") ? name.substr(5) : "";
  if (index.empty() || index.size() > 9 || index.find_first_not_of("0123456789") != index.npos)
    throw Error("expected cpu, cuda or cuda:N but got \"{}\"", text);
  return fmt::format("cuda:{}", std::stoi(index));
}

}  // namespace kg
