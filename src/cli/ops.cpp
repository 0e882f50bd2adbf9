#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "ops/registry.hpp"
#include "suite/keys.hpp"
#include "suite/op_catalog.hpp"

namespace kg {
namespace {

std::string describe(const ParamSpec& param) {
  const std::string fallback = param.fallback ? to_string(*param.fallback) : param.derived;
  const std::string choices = param.choices.empty() ? "" : " (" + join(param.choices, ", ") + ")";
  return fmt::format("  param   {:<14} {}{}\n", param.name,
                     param.required() ? "required" : "default " + fallback, choices);
}

std::string describe(const PossibleTensor& tensor) {
  return fmt::format(
      "  {:<7} {:<14} [{}]{}{}\n", role_names[static_cast<size_t>(tensor.role)], tensor.name,
      join(tensor.shape, ", "), tensor.dtype ? fmt::format(" {}", name_of(*tensor.dtype)) : "",
      tensor.condition.empty() ? "" : ", if the param " + tensor.condition + " asks for it");
}

std::string describe(const Op& op) {
  const OpCatalog& catalog = catalog_of(op);
  std::string text = fmt::format("{}: {}\n", op.name(), op.summary());
  for (const ParamSpec& param : catalog.params) text += describe(param);
  for (const Role role : {Role::input, Role::inout, Role::output}) {
    for (const PossibleTensor& tensor : catalog.tensors)
      text += tensor.role == role ? describe(tensor) : "";
  }
  return text;
}

int print_ops(const Op* wanted) {
  std::vector<std::string> sections;
  for (const Op* op : all_ops()) {
    if (wanted == nullptr || op == wanted) sections.push_back(describe(*op));
  }
  write_all(STDOUT_FILENO, join(sections, "\n"), "standard output");
  return 0;
}

}  // namespace

Action declare_ops(Arguments& arguments) {
  const auto wanted = std::make_shared<const Op*>();
  arguments.option(
      "op", "[NAME]", [wanted](const std::string& name) { *wanted = &op_named(name); },
      "Describe this op alone");
  return [wanted] { return print_ops(*wanted); };
}

}  // namespace kg
