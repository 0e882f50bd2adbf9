#include "compare/results/file_layout.hpp"
#include "fuzz.hpp"
#include "render/formats.hpp"
#include "render/view/results_view.hpp"

// The input is one object: a "layout", and an "old" and a "new" file to read with it.
void kg::fuzz(std::string_view input) {
  const JsonTree tree(JsonText(std::string(input), "input"));
  const auto described = tree.root().find("layout");
  const auto old_file = tree.root().find("old");
  const auto new_file = tree.root().find("new");
  if (!described || !old_file || !new_file) return;
  const FileLayout layout = parse_file_layout(JsonText(described.dump(), "layout"));
  if (!recognises(layout, old_file)) return;
  const ResultSet before = extract_results(layout, old_file);
  const ResultSet after = extract_results(layout, new_file);
  require(diff_results(before, before, {}).changed.empty());

  const Diff diff = diff_results(before, after, {});
  for (const view::Document& document : {view::view_of(after), view::view_of(diff)}) {
    for (const std::string& name : view::format_names()) {
      require(view::find_format(name).render(document, {}).find('\x1b') == std::string::npos);
    }
  }
}
