#include "suite/source.hpp"

#include <algorithm>

#include "ops/registry.hpp"
#include "suite/expression.hpp"
#include "suite/keys.hpp"
#include "suite/limits.hpp"

namespace kg {
namespace {

struct Outline {
  Node defaults;
  Node cases;
  Node ignored;
};

Outline outline_of(Node root) {
  static constexpr auto keys =
      std::to_array<KeptKey<Outline>>({{"defaults", &Outline::defaults},
                                       {"cases", &Outline::cases},
                                       {"$schema", &Outline::ignored},
                                       {"description", &Outline::ignored}});
  if (root.is_array()) return {.cases = root};
  if (!root.is_object()) root.expected("a case, a list of cases, or an object with \"cases\"");
  if (root.find("schema") && root.find("schema_version"))
    root.fail("this is a report and not a case file; `kernelgate show` renders it");
  const bool is_suite = root.find("cases") || root.find("defaults");
  Outline outline{.cases = is_suite ? Node() : root};
  for (const Member& member : root.members()) {
    if (is_suite) {
      outline.*find_key(keys, member).field = member.value;
    } else {
      find_key(case_keys(), member, {"cases", "defaults"});
    }
  }
  if (!outline.cases) root.fail("the key \"cases\" is missing");
  return outline;
}

// A label with its partial cases: the one in the defaults, the one in the case, or both.
struct Variant {
  std::string label;
  std::vector<Node> layers;
};

void read_variants(std::vector<Variant>& variants, Node layer) {
  const Node entries = layer.find("variants");
  if (!entries) return;
  if (entries.is_null()) return variants.clear();
  const size_t inherited = variants.size();
  for (const auto& [label, partial] : entries.members()) {
    check_label(label, partial);
    for (const char* key : {"name", "variants"}) {
      if (const Node found = partial.find(key)) found.fail("a variant cannot have this key");
    }
    const auto end = variants.begin() + static_cast<ptrdiff_t>(inherited);
    const auto known = std::ranges::find(variants.begin(), end, label, &Variant::label);
    (known != end ? *known : variants.emplace_back(Variant{label})).layers.push_back(partial);
  }
  std::erase_if(variants, [](const Variant& one) { return one.layers.back().is_null(); });
}

void collect_names(Node value, std::set<std::string>& names) {
  if (!value) return;
  if (value.is_array()) {
    for (const Node item : value.items()) collect_names(item, names);
  } else if (value.is_object()) {
    for (const Member& member : value.members()) collect_names(member.value, names);
  } else if (const auto found = value.is_text() ? names_in(value.text()) : std::nullopt) {
    names.insert(found->begin(), found->end());
  }
}

void note_params_in_arithmetic(CaseSource& source) {
  for (const TensorSource& tensor : source.tensors) {
    for (const Node sizes : {tensor.shape, tensor.strides, tensor.order, tensor.offset}) {
      collect_names(sizes, source.size_params);
    }
    if (tensor.fill && tensor.fill.is_object()) collect_names(tensor.fill, source.number_params);
  }
}

void spend(size_t& budget, const CaseSource& source) {
  size_t points = 1;
  for (const auto& axis : source.matrix)
    points = std::min(points * axis.second.size(), max_cases + 1);
  if (points > budget) {
    source.place.fail(fmt::format("the run expands to more than the limit of {} cases", max_cases));
  }
  budget -= points;
}

void finish(CaseSource& source, size_t& budget) {
  if (source.op == nullptr) source.place.fail("the key \"op\" is missing");
  spend(budget, source);
  if (source.settings.name.empty()) source.settings.name = source.op->name();
  if (source.variant && source.matrix.contains("variant")) {
    source.place.fail("a case with variants cannot have a matrix axis called \"variant\"");
  }
  if (source.settings.reference && !is_custom(*source.op)) {
    source.place.fail(
        fmt::format("only a custom case takes a \"reference\"; {} has its own", source.op->name()));
  }
  if (is_custom(*source.op)) note_params_in_arithmetic(source);
}

}  // namespace

Sources read_sources(const std::shared_ptr<const CaseFile>& file, size_t& budget) {
  const Outline outline = outline_of(file->document.root());
  CaseSource defaults{.file = file, .settings = {.file = file->path}};
  std::vector<Variant> default_variants;
  if (outline.defaults) {
    read_case_keys(defaults, outline.defaults);
    read_variants(default_variants, outline.defaults);
    for (TensorSource& tensor : defaults.tensors) tensor.from_defaults = true;
  }

  Sources sources;
  for (const Node entry : outline.cases.one_or_many()) {
    CaseSource whole = defaults;
    whole.place = entry;
    read_case_keys(whole, entry);
    std::vector<Variant> variants = default_variants;
    read_variants(variants, entry);
    if (variants.empty()) {
      finish(*sources.emplace_back(std::make_shared<CaseSource>(std::move(whole))), budget);
      continue;
    }
    auto labels = std::make_shared<std::set<std::string>>();
    for (const Variant& variant : variants) labels->insert(variant.label);
    for (const Variant& variant : variants) {
      CaseSource& source = *sources.emplace_back(std::make_shared<CaseSource>(whole));
      source.variant = variant.label;
      source.variant_labels = labels;
      for (const Node layer : variant.layers) read_case_keys(source, layer);
      finish(source, budget);
    }
  }
  return sources;
}

}  // namespace kg
