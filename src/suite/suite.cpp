#include "suite/suite.hpp"

#include <fmt/ranges.h>

#include <iterator>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "model/op.hpp"
#include "ops/registry.hpp"
#include "suite/expansion.hpp"
#include "suite/limits.hpp"
#include "suite/op_catalog.hpp"
#include "suite/overrides.hpp"

namespace kg {
namespace {

// The one place where an error's Node becomes a file, a line and a column.
[[noreturn]] void report(const NodeError& error, const CaseFile& file, Node otherwise) {
  throw Error("{}: {}", file.document.describe(error.place() ? error.place() : otherwise),
              error.what());
}

void check_kernels(const CaseSource& source, bool needs_candidate) {
  if (needs_candidate && source.settings.candidate.text.empty() && source.settings.skip.empty()) {
    source.place.fail("the case names no \"candidate\" kernel; add one, or pass --candidate");
  }
  for_each_kernel(source.settings, [&](const char* key, const KernelSpec& kernel) {
    if (kernel.text.empty()) source.place.fail(fmt::format(R"("{}" lacks the key "kernel")", key));
  });
}

Suite suite_of(std::span<const std::shared_ptr<const CaseFile>> files,
               const SuiteOptions& options) {
  Sources sources;
  size_t budget = max_cases;
  for (const auto& file : files) {
    try {
      std::ranges::move(read_sources(file, budget), std::back_inserter(sources));
    } catch (const NodeError& error) {
      report(error, *file, {});
    }
  }
  apply_options(sources, options);

  std::optional<FormerSuite> former;
  if (options.base && options.former_files) former.emplace(sources, options);
  Expansion expansion(options, max_cases - budget, former ? &*former : nullptr);
  for (const auto& source : sources) {
    try {
      check_kernels(*source, options.needs_kernels);
      expansion.add(source);
    } catch (const NodeError& error) {
      const std::vector<std::string>& set = source->settings.overrides;
      const std::string given = set.empty() ? "" : ", given --set " + join(set, " --set ");
      report({error.place(), error.what() + given}, *source->file, source->place);
    }
  }
  return expansion.take_suite();
}

Path absolute_folder(const Path& folder) {
  return resolve_path(std::filesystem::current_path(), folder);
}

}  // namespace

Suite load_suite(std::span<const Path> files, const SuiteOptions& options) {
  std::vector<std::shared_ptr<const CaseFile>> opened;
  for (const Path& path : files) {
    // A pipe lies in no folder of the user's, so its paths start from the working folder.
    std::error_code unreadable;
    const Path folder =
        std::filesystem::is_regular_file(path, unreadable) ? path.parent_path() : Path();
    opened.push_back(std::make_shared<const CaseFile>(JsonText::read(path, max_case_file_bytes),
                                                      path, absolute_folder(folder)));
  }
  return suite_of(opened, options);
}

bool is_judged_by_original(const Case& one) {
  return one.bitwise || (is_custom(*one.problem.op) && !one.reference);
}

std::optional<Case> with_own_original(const Case& one) {
  if (!one.own_original || !is_judged_by_original(one)) return std::nullopt;
  const auto source = std::make_shared<CaseSource>(*one.source);
  source->settings.original = std::exchange(source->settings.own_original, std::nullopt);
  source->kernel_params["original"] = source->kernel_params[own_original_key];
  Case own = one;
  own.source = source;
  own.original.emplace(*one.own_original).params =
      kernel_params(*source->op, source->params_of_kernel("original"), one.problem.params);
  own.own_original.reset();
  return own;
}

std::string problem_digest(const Case& one) {
  const CaseSource& source = *one.source;
  // Defaults may grow with a release, and a path differs between machines.
  Params given = one.problem.params;
  std::erase_if(given, [&](const auto& param) {
    return catalog_of(*source.op).is_path(param.first) ||
           !(source.params.contains(param.first) || source.matrix.contains(param.first));
  });
  std::set<std::string> parts{std::string(source.op->name()) + " " + to_string(given)};
  if (source.sequence) parts.insert(source.sequence.dump());
  for (const TensorSpec& spec : one.problem.tensors) {
    parts.insert(fmt::format("{} {} {} {}", spec.name, name_of(spec.layout.dtype),
                             fmt::join(spec.layout.shape, ","),
                             fmt::join(spec.layout.strides, ",")));
  }
  return sha256(fmt::to_string(fmt::join(parts, "\n")));
}

Case parse_single_case(std::string_view text, const Path& folder) {
  const auto file = std::make_shared<const CaseFile>(JsonText(std::string(text), "case"), Path(),
                                                     absolute_folder(folder), false);
  std::vector<Case> cases = suite_of({&file, 1}, {.needs_kernels = false}).cases;
  if (cases.size() != 1) throw Error("expected one case but got {}", cases.size());
  return std::move(cases[0]);
}

}  // namespace kg
