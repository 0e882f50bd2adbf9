#include "run/sequence/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "exec/saved_case.hpp"
#include "ops/decoder.hpp"
#include "oracle/records.hpp"
#include "run/assistants.hpp"
#include "run/sequence/decoder_script.hpp"
#include "run/sequence/outcome.hpp"
#include "run/sequence/phases.hpp"

namespace kg {
namespace {

constexpr uint8_t other_dirt = 0x3C;

struct Participant {
  std::optional<Player> player;
  std::unique_ptr<Examiner> examiner;
  bool runs = false;  // it neither crashed nor refused
  bool is_right = false;
  // For `bitwise`: a digest of the outputs, by the positions that the step covered.
  std::map<std::pair<int64_t, int64_t>, std::string> digests;

  const Tensors* result() const {
    return examiner && examiner->result() ? &*examiner->result() : nullptr;
  }
};

bool is_wrong_value(const Finding& finding) {
  return !finding.output.empty() && finding.kind != FindingKind::out_of_bounds;
}

class SequenceRun {
 public:
  SequenceRun(const CaseContext& context, Validation& validation, CaseResult& result)
      : context_(context),
        case_(context.definition),
        problem_(case_.problem),
        validation_(validation),
        result_(result),
        board_(problem_, context.device) {
    if (!context.kernels.options().save.empty()) tape_.emplace();
  }

  void run(TranscriptShelf& shelf, std::optional<double> alpha) {
    try {
      start(shelf);
      if (case_.expect_error) {
        expect_refusal();
      } else if (validate() && alpha) {
        time(*alpha);
      }
    } catch (const AssistantFailed& failure) {
      validation_.skip_reason = failure.what();
    }
    finish();
  }

 private:
  void start(TranscriptShelf& shelf) {
    Kernels& kernels = context_.kernels;
    candidate_.player.emplace(context_, board_,
                              kernels.get("candidate", case_.candidate, context_.device),
                              case_.candidate);
    record_.steps = std::ssize(candidate_.player->steps());
    if (case_.original) {
      const Kernel& kernel = kernels.get("original", *case_.original, context_.device);
      if (kernel.absent.empty()) {
        original_.player.emplace(context_, board_, kernel, *case_.original);
      } else {
        warn_of_original({.kind = FindingKind::original_unavailable, .message = kernel.absent});
      }
    }
    inputs_ = load_inputs(context_, problem_, board_);
    if (!case_.expect_error) problem_.op->check_values(problem_, inputs_);
    record_tensors(result_, problem_, inputs_, nullptr, nullptr, {});
    if (!is_decoder(*problem_.op)) {
      script_ = custom_script(context_, problem_, inputs_, tape_ ? &*tape_ : nullptr);
      return;
    }
    std::string key;
    for (const InputRecord& input : result_.inputs) key += input.sha256;
    script_ =
        decoder_script(problem_, inputs_, case_.seed, shelf, key + std::to_string(case_.seed));
    record_.prompt_sha256 = sha256(prompt_of(problem_, case_.seed));
  }

  void warn_of_original(Finding finding) {
    finding.kernel = "original";
    finding.severity = Severity::warning;
    validation_.findings.push_back(std::move(finding));
  }

  void blame_candidate(const Diverged& diverged, const std::string& stage,
                       const std::string& lead) {
    Finding& finding = validation_.findings.emplace_back(diverged.finding);
    finding.stage = stage;
    finding.message.insert(0, lead);
    record_.divergence = diverged.where;
  }

  // Any step may be the one that is refused.
  void expect_refusal() {
    const auto attempt = [&](Player& player) -> std::optional<Finding> {
      try {
        player.rewind(inputs_);
        for (const Step& step : player.steps()) player.play(step, inputs_, {});
      } catch (const Diverged& diverged) {
        if (diverged.finding.kind != FindingKind::kernel_error) return diverged.finding;
        refusals_[player.kernel().role] = diverged.finding.message;
        return std::nullopt;
      }
      return Finding{.kind = FindingKind::unexpected_success,
                     .message = "accepted a case that it must refuse"};
    };
    if (auto fault = original_.player ? attempt(*original_.player) : std::nullopt)
      warn_of_original(std::move(*fault));
    if (auto fault = attempt(candidate_.player.value()))
      validation_.findings.push_back(std::move(*fault));
  }

  Player* witness() { return original_.is_right ? &original_.player.value() : nullptr; }

  void examine(Participant& side) {
    side.examiner = script_->examiner(0, witness());
    Player& player = side.player.value();
    examine_run(player, *side.examiner, [&](const Step& step) {
      if (tape_) tape_->record(player.kernel().role, player.outputs());
      if (!case_.bitwise || step.needs_logits == false) return;
      for (const auto& [name, output] : player.outputs()) {
        if (!problem_.tensor(name).is_read())
          side.digests[{step.position, step.count}] += sha256(output);
      }
    });
    side.runs = side.is_right = true;
  }

  void examine_original() {
    if (!original_.player) return;
    try {
      examine(original_);
    } catch (const Diverged& diverged) {
      Finding finding = diverged.finding;
      original_.runs = is_wrong_value(finding);
      if (!original_.runs) {
        finding = {.kind = FindingKind::original_unavailable,
                   .message = fmt::format("{}: {}", name_of(finding.kind), finding.message)};
      }
      warn_of_original(std::move(finding));
    }
  }

  // Whether nothing has failed.
  bool validate() {
    examine_original();
    try {
      examine(candidate_);
    } catch (const Diverged& diverged) {
      validation_.unsupported = diverged.unsupported;
      if (diverged.unsupported && !original_.runs) {
        validation_.skip_reason = "the candidate, at " + diverged.finding.message;
      } else {
        blame_candidate(diverged, "", "");
      }
      return false;
    }
    if (!script_->has_reference() && !original_.is_right) {
      validation_.skip_reason = "there is neither a reference nor an original to compare with";
      return false;
    }
    std::ranges::copy(candidate_.examiner->warnings(), std::back_inserter(validation_.findings));
    check_bitwise();
    if (!any_failure(validation_.findings)) check_repeat();
    if (!any_failure(validation_.findings)) check_other_values();
    return !any_failure(validation_.findings);
  }

  void check_bitwise() {
    if (!case_.bitwise || original_.result() == nullptr) return;
    for (const Step& step : candidate_.player.value().steps()) {
      const auto theirs = original_.digests.find({step.position, step.count});
      if (theirs == original_.digests.end() || theirs->second == candidate_.digests[theirs->first])
        continue;
      return blame_candidate({step,
                              {.kind = FindingKind::not_bitwise,
                               .message = "its outputs are not the original's bit for bit"}},
                             "", "");
    }
    Tensors state = *candidate_.result();
    std::erase_if(state,
                  [&](const auto& entry) { return !problem_.tensor(entry.first).is_read(); });
    for (const auto& [name, ours] : state) {
      if (same_bits(ours, original_.result()->at(name))) continue;
      validation_.findings.push_back(
          {.kind = FindingKind::not_bitwise,
           .message = name + " does not end as the original's, bit for bit",
           .output = name});
    }
  }

  // This is also where a kernel shows that it starts afresh at position 0.
  void check_repeat() {
    try {
      if (checked_run(candidate_.player.value(), *candidate_.examiner, {.dirt = other_dirt}).same)
        return;
      validation_.findings.emplace_back(varying_result(case_)).stage = "repeat";
    } catch (Diverged& diverged) {
      if (is_wrong_value(diverged.finding)) diverged.finding.kind = FindingKind::nondeterministic;
      blame_candidate(diverged, "repeat", "right in the first run but not in a second, at ");
    }
  }

  std::optional<Diverged> probe(Player& player, Player* beside) {
    try {
      examine_run(player, *script_->examiner(1, beside), [](const Step&) {});
      return std::nullopt;
    } catch (const Diverged& diverged) {
      return diverged;
    }
  }

  void check_other_values() {
    if (!case_.probes || !script_->has_variations() || !script_->affords_probe()) return;
    const std::string& name = validation_.probes.emplace_back("new values at the same addresses");
    const std::optional<Diverged> ours = probe(candidate_.player.value(), witness());
    if (!ours) return;
    if (original_.runs && probe(original_.player.value(), nullptr)) {
      Finding& finding = validation_.findings.emplace_back(ours->finding);
      finding.severity = Severity::warning;
      finding.stage = "probe";
      finding.message.insert(0, fmt::format("with {}, where the original fails too: ", name));
    } else {
      blame_candidate(*ours, "probe", fmt::format("with {}: ", name));
    }
  }

  void time(double alpha) {
    summarize();
    std::optional<Contestant> original;
    if (original_.runs)
      original.emplace(
          Contestant{original_.player.value(), *original_.examiner, original_.is_right});
    try {
      result_.timing =
          time_phases(context_, *script_, {candidate_.player.value(), *candidate_.examiner},
                      original, validation_, alpha);
    } catch (const Diverged& diverged) {
      blame_candidate(diverged, "timing", "while timed, at ");
    }
  }

  void summarize() {
    const auto summary_of = [&](const Player& player) {
      SideSummary summary{&player.kernel(), player.params(), player.record()};
      summary.record.refusal = refusals_[player.kernel().role];
      validation_.kernel_seconds += player.total_seconds();
      return summary;
    };
    validation_.kernel_seconds = 0;
    validation_.original_is_right = original_.is_right;
    validation_.candidate = summary_of(candidate_.player.value());
    if (original_.player) validation_.original = summary_of(*original_.player);
  }

  void save(const Tape& tape) {
    SavedCase saved = start_saved_case(result_, problem_, inputs_);
    if (const Tensors* last = candidate_.result()) saved.candidate = *last;
    if (const Tensors* last = original_.result(); last != nullptr && candidate_.examiner)
      saved.original = *last;
    saved.judged = candidate_.examiner && validation_.skip_reason.empty();
    saved.steps = tape.stored();
    result_.saved = save_case(context_.kernels.options().save, case_.id, saved);
  }

  void finish() {
    if (auto fault = candidate_.player.value().release()) {
      validation_.findings.push_back(std::move(*fault));
      result_.timing.reset();
    }
    if (auto fault = original_.player ? original_.player->release() : std::nullopt)
      warn_of_original(std::move(*fault));
    summarize();
    if (candidate_.examiner)
      result_.outputs =
          record_outcome(problem_, *candidate_.examiner, original_.examiner.get(), record_);
    result_.sequence = std::move(record_);
    if (tape_ && script_) save(*tape_);
  }

  const CaseContext& context_;
  const Case& case_;
  Problem problem_;
  Validation& validation_;
  CaseResult& result_;
  Board board_;
  Tensors inputs_;
  std::optional<Tape> tape_;  // under --save
  std::unique_ptr<Script> script_;
  Participant original_;
  Participant candidate_;
  SequenceRecord record_;
  std::map<std::string, std::string> refusals_;
};

}  // namespace

Validation Sequences::run(const CaseContext& context, std::optional<double> alpha,
                          CaseResult& result) {
  Validation validation;
  if (!context.definition.unbuildable.empty()) return validation;
  if (!shelf_) shelf_ = std::make_shared<TranscriptShelf>();
  SequenceRun(context, validation, result).run(*shelf_, alpha);
  return validation;
}

}  // namespace kg
