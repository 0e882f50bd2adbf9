#include "commands/verify/verify.hpp"

#include "base/error.hpp"
#include "commands/runner.hpp"
#include "commands/verify/steps.hpp"
#include "exec/saved_case.hpp"
#include "model/op.hpp"
#include "report/env_values.hpp"
#include "report/facts.hpp"
#include "report/figures_digest.hpp"
#include "report/json.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

bool is_folder(const Path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable);
}

// A report and its folder are often moved together, so beside the report comes first.
std::optional<Path> find_folder(const SavedRecord& saved, const Path& report_file) {
  const Path named = (Path(saved.folder) / "").lexically_normal().parent_path();
  const Path here = report_file.parent_path();
  std::error_code unreadable;
  std::optional<Path> first;
  for (const Path& folder : {here / named.filename(), here / named, named, here / "."}) {
    if (std::filesystem::exists(saved_file_in(folder, saved), unreadable)) return folder;
    if (!first && folder.filename() != "." && is_folder(folder)) first = folder;
  }
  // The run's working folder, from which `named` counts, is most often one above the report.
  for (Path above = std::filesystem::absolute(report_file).lexically_normal().parent_path();
       above.has_relative_path();) {
    above = above.parent_path();
    if (std::filesystem::exists(saved_file_in(above / named, saved), unreadable))
      return above / named;
  }
  return first;
}

void take_definition(const Case& one, CaseResult& result) {
  const Problem& problem = one.problem;
  result.op = problem.op->name();
  result.params = problem.params;
  result.seed = one.seed;
  for (InputRecord& input : result.inputs) {
    const TensorSpec& spec = problem.tensor(input.name);
    input.layout = spec.layout;
    input.offset = spec.offset;
  }
  for (OutputRecord& output : result.outputs) output.layout = problem.tensor(output.name).layout;
}

// Such a case is compared as it was read, with digests in place of the values.
bool holds_env_values(const Node& written) {
  const auto definition = written.find_set("definition");
  return definition && without_env_values(definition.dump()) != definition.dump();
}

class Verifier {
 public:
  Verifier(const Path& report_file, const std::optional<Path>& saved)
      : report_file_(report_file),
        saved_(saved),
        written_(JsonText::read(report_file, max_report_bytes)),
        reported_(decode_report(written_.root())),
        recomputed_(reported_) {}

  Verification run() {
    Verification verification{report_file_.string(), commits_of(reported_), reported_.status};
    verification.scores_recomputed = has_our_method();
    if (reported_.tuning) may_be_slow_ = cases_that_may_be_slow(*reported_.tuning);
    for (CaseResult& result : recomputed_.cases) verification.cases.push_back(recompute(result));
    if (recomputed_.tuning) recompute_tuning(tuned_, recomputed_, verification.disagreements);
    recompute_totals();
    compare(verification);
    verification.manifest_sha256 = recomputed_.manifest_sha256;
    verification.pass_counts = count_passes(recomputed_);
    return verification;
  }

 private:
  bool has_our_method() const { return reported_.method_version == current_method_version; }

  std::optional<Path> saved_file(const CaseResult& result, VerifiedCase& verified) const {
    if (!result.saved) {
      if (saved_ && !(result.inputs.empty() && result.outputs.empty()))
        verified.unchecked = result.sequence ? "--save keeps no tensors of a sequence"
                                             : "the run was made without --save";
      return std::nullopt;
    }
    const std::optional<Path> folder = saved_ ? saved_ : find_folder(*result.saved, report_file_);
    if (folder) return saved_file_in(*folder, *result.saved);
    verified.unchecked =
        fmt::format("the folder {} is not here; name it with --saved", result.saved->folder);
    return std::nullopt;
  }

  VerifiedCase recompute(CaseResult& result) {
    VerifiedCase verified{result.id};
    Disagreements& found = verified.disagreements;
    Case one;
    try {
      if (result.definition.empty()) throw Error("the report lacks it, though every run writes it");
      one = parse_single_case(result.definition, report_file_.parent_path());
      take_definition(one, result);
    } catch (const Error& error) {
      found.push_back({"definition", error.what()});
      return verified;
    }
    std::optional<Rejudged> judged;
    if (const auto file = saved_file(result, verified))
      judged = rejudge(*file, has_our_method(), result, found);
    verified.tensors = judged.has_value();
    verified.timing = result.timing.has_value();
    if (result.timing) recompute_timing(one, result.unchanged == true, *result.timing, found);
    recompute_verdict(one, reported_.policy, may_be_slow_.contains(result.id), judged, result,
                      found);
    if (reported_.tuning) tuned_[result.id] = std::move(one);
    return verified;
  }

  // Reasons that the cases do not give, such as a missing shard, are taken on trust.
  void recompute_totals() {
    if (recomputed_.incomplete_reasons.empty())
      recomputed_.incomplete_reasons = why_incomplete(recomputed_);
    conclude(recomputed_);
  }

  void compare(Verification& verification) const {
    const JsonTree understood(JsonText(to_json_line(reported_), ""));
    const JsonTree recomputed(JsonText(to_json_line(recomputed_), ""));
    compare_fields(written_.root(), understood.root(), recomputed.root(),
                   verification.disagreements, "cases");
    const auto cases_in = [](const JsonTree& tree) { return tree.root().find("cases").items(); };
    const std::array cases{cases_in(written_), cases_in(understood), cases_in(recomputed)};
    for (size_t i = 0; i < verification.cases.size(); ++i) {
      Disagreements& found = verification.cases[i].disagreements;
      compare_fields(cases[holds_env_values(cases[0][i]) ? 1 : 0][i], cases[1][i], cases[2][i],
                     found);
      const CaseResult& result = reported_.cases[i];
      if (found.empty() && !result.figures_sha256.empty() &&
          result.figures_sha256 != figures_digest(result)) {
        found.push_back({"figures_sha256",
                         "a timing sample, an error, a finding or another measurement of this case "
                         "is not what the run wrote"});
      }
    }
  }

  const Path& report_file_;
  const std::optional<Path>& saved_;
  JsonTree written_;
  Report reported_;
  Report recomputed_;
  std::map<std::string, Case> tuned_;
  std::set<std::string> may_be_slow_;
};

}  // namespace

Verification verify(const Path& report_file, const std::optional<Path>& saved) {
  if (saved && !is_folder(*saved)) throw Error("--saved {}: no such folder", saved->string());
  return Verifier(report_file, saved).run();
}

}  // namespace kg
