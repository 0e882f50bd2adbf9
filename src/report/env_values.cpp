#include "report/env_values.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "json/node.hpp"
#include "json/writer.hpp"
#include "report/figures_digest.hpp"

namespace kg {
namespace {

// Copies a case file, with a digest for each value in a kernel's "env".
class Rewriter {
 public:
  explicit Rewriter(const std::string& case_file) : text_(case_file) {
    if (case_file.find(R"("env")") == std::string::npos) return;
    try {
      const JsonTree tree(JsonText(case_file, ""));
      write_object(tree.root(), &Rewriter::write_case_key);
      if (!found_.empty()) text_ = writer_.take() + "\n";
    } catch (const Error&) {
      text_.clear();  // it is no case file, and there is no telling what in it is a value
    }
  }

  const std::string& text() const { return text_; }
  // One for each value, since two kernels may give one name different values.
  const std::vector<Variables>& found() const { return found_; }

 private:
  void write_object(const Node& object, void (Rewriter::*write)(const Member&)) {
    writer_.begin_object();
    for (const Member& member : object.members()) {
      writer_.key(member.key);
      (this->*write)(member);
    }
    writer_.end();
  }

  void write_case_key(const Member& member) {
    if (!member.value.find_set("kernel")) return writer_.embed(member.value.dump());
    write_object(member.value, &Rewriter::write_kernel_key);
  }

  void write_kernel_key(const Member& member) {
    if (member.key != "env" || !member.value.is_object()) return writer_.embed(member.value.dump());
    write_object(member.value, &Rewriter::write_variable);
  }

  void write_variable(const Member& member) {
    if (member.value.is_object()) return writer_.embed(member.value.dump());
    const std::string name(member.key);
    const std::string value = to_string(member.value.scalar_or_json());
    found_.push_back({{name, value}});
    writer_.begin_object();
    writer_.key("digest");
    writer_.string(digest_of_variable(name, value));
    writer_.end();
  }

  std::string text_;
  JsonWriter writer_{1};
  std::vector<Variables> found_;
};

}  // namespace

void hide_values(CaseResult& result, const Variables& env) {
  const auto hide = [&](std::string& text) { text = without_values(std::move(text), env); };
  const auto hide_in_side = [&](SideRecord& side) {
    hide(side.refusal);
    for (auto& [key, note] : std::exchange(side.notes, {}))
      side.notes[without_values(key, env)] = without_values(std::move(note), env);
  };
  hide(result.skip_reason);
  for (Finding& finding : result.findings) hide(finding.message);
  hide_in_side(result.candidate);
  if (result.original) hide_in_side(*result.original);
}

std::string without_env_values(const std::string& case_file) { return Rewriter(case_file).text(); }

void migrate_env_values(CaseResult& result) {
  const Rewriter definition(result.definition);
  if (definition.found().empty()) return;
  const bool is_intact = result.figures_sha256 == figures_digest(result);
  result.definition = definition.text();
  for (Finding& finding : result.findings)
    finding.case_file = without_env_values(finding.case_file);
  for (const Variables& variable : definition.found()) hide_values(result, variable);
  if (is_intact) result.figures_sha256 = figures_digest(result);
}

}  // namespace kg
