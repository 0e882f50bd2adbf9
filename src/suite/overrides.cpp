#include "suite/overrides.hpp"

#include "base/text.hpp"
#include "ops/registry.hpp"
#include "suite/expression.hpp"
#include "suite/op_catalog.hpp"

namespace kg {
namespace {

namespace fs = std::filesystem;

void replace(Given& given, const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text != nullptr && !std::holds_alternative<std::string>(given.value) &&
      text->find(',') != std::string::npos && !names_in(*text)) {
    throw Error("a comma is ambiguous here; write 1.5 with a point, and 1000 with no separator");
  }
  given = {value};
}

std::vector<std::string> settable_names(const Sources& sources) {
  std::set<std::string> names;
  for (const auto& source : sources) {
    for (const ParamSpec& spec : catalog_of(*source->op).params) names.insert(spec.name);
    for (const auto& tuned : source->tune) names.insert(tuned.first);
    for (const auto& kernel : source->kernel_params) {
      for (const auto& param : kernel.second) names.insert(param.first);
    }
  }
  return {names.begin(), names.end()};
}

// A tuned param is the candidate's alone, in every case of that kernel.
void set_tuned(CaseSource& source, const std::string& name, const Value& value) {
  source.kernel_params["candidate"][name] = {value};
  if (source.tune.contains(name)) source.tune[name] = {value};
}

void apply_setting(const Sources& sources, const std::string& setting) {
  const size_t equals = setting.find('=');
  const std::string name(trim(std::string_view(setting).substr(0, equals)));
  if (equals == std::string::npos || name.empty()) throw Error("expected NAME=VALUE");
  const Value value = infer_value(trim(std::string_view(setting).substr(equals + 1)));
  bool taken = sources.empty();
  std::set<std::string> tuned_kernels;
  for (const auto& source : sources) {
    if (source->tune.contains(name)) tuned_kernels.insert(source->settings.candidate.text);
  }
  for (const auto& source : sources) {
    if (tuned_kernels.contains(source->settings.candidate.text) && !source->matrix.contains(name)) {
      set_tuned(*source, name, value);
    } else if (!override_param(*source, name, value)) {
      continue;
    }
    source->settings.overrides.push_back(setting);
    taken = true;
  }
  if (!taken)
    throw Error("no case takes it: " + unknown_name("param", name, settable_names(sources)));
}

// The side keeps its params, flags and the rest.
void replace_kernel(KernelSpec& kernel, const std::string& text) {
  if (trim(text).empty())
    throw Error("expected a kernel such as flash.cpp:attention but got nothing");
  kernel.text = text;
  const Path here = fs::current_path();
  if (kernel.flags.empty() && kernel.build.empty()) kernel.folder = here;
  if (kernel.folder == here || text.starts_with("builtin:")) return;
  // Paths in the flags and the build command still start from the case's folder.
  const Path file = text.substr(0, text.find(':'));
  const bool is_module =
      !file.has_parent_path() && !fs::is_regular_file(file) && file.extension() != ".so";
  if (is_module) {
    kernel.path.push_back(here);
  } else {
    kernel.text = resolve_path(here, file).string() + text.substr(file.native().size());
  }
}

// A file alone has the function of the kernel that it replaces, or else of the other side.
std::string with_function(const std::string& text, const KernelSpec& own, const KernelSpec& other) {
  if (trim(text).empty() || text.find(':') != std::string::npos) return text;
  for (const KernelSpec* kernel : {&own, &other}) {
    const std::string former = kernel->text.substr(0, start_of_revision(kernel->text));
    if (former.find(':') != std::string::npos && !former.starts_with("builtin:"))
      return text + former.substr(former.rfind(':'));
  }
  return text;
}

void replace_kernels(CaseSource& source, const SuiteOptions& options) {
  Case& settings = source.settings;
  KernelSpec& candidate = settings.candidate;
  if (options.candidate) {
    replace_kernel(candidate, with_function(*options.candidate, candidate,
                                            settings.original.value_or(KernelSpec())));
  }
  if (options.original) {
    KernelSpec& original = settings.original ? *settings.original : settings.original.emplace();
    replace_kernel(original, with_function(*options.original, original, candidate));
  }
  if (options.base && !settings.candidate.text.empty()) {
    // One that names a revision is itself a base, which the command line overrides.
    if (const auto& own = settings.original;
        own && start_of_revision(own->text) == std::string::npos) {
      settings.own_original = own;
      source.kernel_params[own_original_key] = source.kernel_params["original"];
    }
    KernelSpec former = settings.candidate;
    former.text = former.text.substr(0, start_of_revision(former.text)) + "@" + *options.base;
    settings.original = std::move(former);
    source.kernel_params["original"] = source.kernel_params["candidate"];
  }
}

}  // namespace

Value infer_value(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "true" || word == "false") return word == "true";
  const auto names = names_in(text);
  const bool is_number =
      names && names->empty() && text.find_first_of("*/%(") == std::string::npos &&
      (word.find('-', 1) == std::string::npos || word.find("e-") != std::string::npos);
  return is_number ? evaluate(text, Arithmetic::real, {}) : Value(std::string(text));
}

bool override_param(CaseSource& source, const std::string& name, const Value& given) {
  const Value value = catalog_of(*source.op).is_path(name)
                          ? resolve_path(fs::current_path(), to_string(given)).string()
                          : given;
  bool kernel_has_it = false;
  for (auto& kernel : source.kernel_params) {
    const auto own = kernel.second.find(name);
    if (own == kernel.second.end()) continue;
    replace(own->second, value);
    kernel_has_it = true;
  }
  if (const auto axis = source.matrix.find(name); axis != source.matrix.end()) {
    axis->second.resize(1);
    replace(axis->second[0], value);
  } else if (const auto param = source.params.find(name); param != source.params.end()) {
    replace(param->second, value);
  } else if (catalog_of(*source.op).param(name) != nullptr ||
             (is_custom(*source.op) && !kernel_has_it)) {
    source.params[name] = {value};
  } else {
    return kernel_has_it;
  }
  return true;
}

void apply_options(const Sources& sources, const SuiteOptions& options) {
  if (options.base && options.original) throw Error("give either --base or --original, not both");
  if (options.base && options.base->empty())
    throw Error("--base: expected a git revision but got nothing");
  for (const auto& source : sources) {
    replace_kernels(*source, options);
    source->settings.seed = options.seed.value_or(source->settings.seed);
    source->ignores_nan = options.ignores_nan.value_or(source->ignores_nan);
  }
  for (const std::string& setting : options.set) {
    try {
      apply_setting(sources, setting);
    } catch (const Error& error) {
      throw Error("--set {}: {}", setting, error.what());
    }
  }
}

}  // namespace kg
