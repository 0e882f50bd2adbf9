#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace kg {

Action declare_paths(Arguments& arguments) {
  const std::vector<std::string> parts{"include", "cmake", "python", "schemas"};
  const auto wanted = std::make_shared<std::string>();
  const auto take = [parts, wanted](const std::string& name) {
    *wanted = parts[parse_choice(name, parts)];
  };
  arguments.option("part", "[" + join(parts, "|") + "]", take, "Print only this folder");
  return [parts, wanted] {
    for (const std::string& part : parts) {
      const std::string folder = resource_folder() / part;
      if (wanted->empty()) fmt::print("{:9}{}\n", part, folder);
      if (*wanted == part) fmt::print("{}\n", folder);
    }
    return 0;
  };
}

}  // namespace kg
