#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "run/sequence/decoder_script.hpp"
#include "run/sequence/tally.hpp"
#include "tensor/slice.hpp"

// The reference follows the tokens that the side itself chose, so that a near-tie, which either
// token may win, does not make every later step look wrong.
namespace kg {
namespace {

constexpr std::array cache_names{"k_cache", "v_cache"};
constexpr size_t position_axis = 2;
// The reference reads every weight once for a batch, so generated steps wait to be judged together.
constexpr size_t most_waiting_steps = 64;

int64_t argmax(const std::vector<double>& values) {
  return std::ranges::max_element(values) - values.begin();
}

std::string describe_worst(const std::string& element, double got, const TrueVector& truth,
                           const Tally::Verdict& verdict) {
  return fmt::format(
      "\nworst: {} is {:.8g}, the reference {:.8g}, allowed error {:.2g}; {:.3g} times the limit",
      element, got, truth.values[verdict.worst], verdict.allowed, verdict.overshoot);
}

class DecoderExaminer final : public Examiner {
 public:
  DecoderExaminer(const Problem& problem, Tensors inputs,
                  std::function<std::shared_ptr<Transcript>()> transcript)
      : problem_(problem),
        shape_(problem.params),
        inputs_(std::move(inputs)),
        get_transcript_(std::move(transcript)),
        tallies_{Tally(problem, cache_names[0]), Tally(problem, cache_names[1])},
        logits_(problem, "logits") {
    for (const double id : inputs_.at("tokens").values())
      tokens_.push_back(static_cast<int64_t>(id));
    tokens_.resize(shape_.positions() + 1);
  }

  // Tokens still to be generated read as 0, or a later run could look its answers up.
  const Tensors& inputs_for(const Step& step) override {
    std::vector<double> known(tokens_.begin(),
                              tokens_.begin() + std::max(shape_.prompt_len, step.end()));
    known.resize(shape_.capacity);
    Tensor& tokens = inputs_.at("tokens");
    tokens = Tensor::from_values(tokens.dtype(), tokens.shape(), known);
    return inputs_;
  }

  void examine(const Step& step, const Tensors& outputs) override {
    if (step.index == 0) {
      for (const char* name : cache_names) seen_[name] = inputs_.at(name).clone();
    }
    // Slots that have been judged need only be the same still.
    const bool intact = has_seen(outputs, step.position);
    if (!intact) settle();
    const Waiting& latest = waiting_.emplace_back(take(step, outputs, intact ? step.position : 0));
    const bool usable = !step.needs_logits.value() || is_greedy(latest);
    if (*step.needs_logits && usable) tokens_[step.end()] = latest.token;
    if (!usable || !intact || step.is_last || step.end() <= shape_.prompt_len ||
        waiting_.size() == most_waiting_steps)
      settle();
    if (!step.is_last) return;
    result_ = seen_;
    for (const char* name : {"logits", "next_token"}) (*result_)[name] = outputs.at(name).clone();
  }

  void settle() override {
    if (waiting_.empty()) return;
    const std::vector<Waiting> steps = std::exchange(waiting_, {});
    follow(steps.back().step);
    std::vector<TrueVector> logits;
    if (steps.front().step.needs_logits.value())
      logits = transcript_->logits(inputs_, steps.front().step.end() - 1, std::ssize(steps));
    try {
      for (size_t i = 0; i < steps.size(); ++i) {
        check_caches(steps[i].step, seen_, steps[i].first_slot, true);
        if (!logits.empty()) accept(steps[i], logits[i]);
        ++record_.steps_checked;
      }
    } catch (const Diverged&) {
      sum_up();
      throw;
    }
    sum_up();
  }

  bool recheck(const Step& step, const Tensors& outputs) override {
    if (!step.needs_logits.value()) return true;
    const Waiting now = read(step, outputs);
    bool same = now.token == tokens_[step.end()];
    if (step.ends_stage && !has_seen(outputs, step.end())) {
      follow(step);
      check_caches(step, outputs, 0, false);
      same = false;
    }
    const bool drifted =
        step.is_last && !same_bits(outputs.at("logits"), result_.value().at("logits"));
    if (drifted || !is_greedy(now)) {
      follow(step);
      const TrueVector truth = transcript_->logits(inputs_, step.end() - 1, 1).front();
      check_logits(now, truth, logits_.judge(now.logits, truth));
    }
    if (std::ranges::count(contenders_.at(step.end() - shape_.prompt_len), now.token) == 0) {
      throw Diverged(step,
                     {.message = fmt::format("gave the token {}, but {} when it was validated",
                                             now.token, tokens_[step.end()]),
                      .output = "next_token"},
                     step.end() - 1);
    }
    return same && !drifted;
  }

 private:
  struct Waiting {
    Step step;
    int64_t first_slot = 0;  // earlier ones are as they were
    std::vector<double> logits;
    int64_t token = 0;
  };

  static Waiting read(const Step& step, const Tensors& outputs) {
    if (!step.needs_logits.value()) return {step};
    const double token = std::clamp(outputs.at("next_token").at(0), -0x1p62, 0x1p62);
    return {step, 0, outputs.at("logits").values(), static_cast<int64_t>(token)};
  }

  Waiting take(const Step& step, const Tensors& outputs, int64_t first_slot) {
    for (const char* name : cache_names) {
      copy(slice(outputs.at(name), position_axis, first_slot, step.end() - first_slot),
           slice(seen_.at(name), position_axis, first_slot, step.end() - first_slot));
    }
    Waiting taken = read(step, outputs);
    taken.first_slot = first_slot;
    return taken;
  }

  bool has_seen(const Tensors& outputs, int64_t slots) const {
    return std::ranges::all_of(cache_names, [&](const char* name) {
      return same_bits(slice(outputs.at(name), position_axis, 0, slots),
                       slice(seen_.at(name), position_axis, 0, slots));
    });
  }

  void follow(const Step& step) {
    if (!transcript_) transcript_ = get_transcript_();
    transcript_->follow(inputs_, std::span(tokens_).first(std::max(shape_.prompt_len, step.end())));
  }

  // A kernel may take its maximum after rounding the logits to the case's dtype.
  bool is_greedy(const Waiting& given) const {
    if (given.token < 0 || given.token >= shape_.vocab) return false;
    if (!std::ranges::all_of(given.logits, [](double x) { return std::isfinite(x); })) return false;
    const double best = std::ranges::max(given.logits);
    return given.logits[given.token] >= best - 2 * roundoff(problem_.dtype()) * std::abs(best);
  }

  // A fault spreads only to higher layers and later positions, so the lowest layer names it.
  void check_caches(const Step& step, const Tensors& caches, int64_t first_slot, bool counted) {
    std::vector<double> got(shape_.head_dim);
    for (int64_t layer = 0; layer < shape_.layers; ++layer) {
      for (int64_t position = first_slot; position < step.end(); ++position) {
        for (size_t which = 0; which < cache_names.size(); ++which) {
          for (int64_t head = 0; head < shape_.kv_heads; ++head) {
            const Slot slot{static_cast<Cache>(which), layer, head, position};
            const TrueVector truth = load(caches, slot, got);
            Tally& tally = tallies_[which];
            if ((counted ? tally.add(got, truth) : tally.judge(got, truth)).overshoot > 1)
              throw Diverged(step, explain(step, caches, slot), position, layer);
          }
        }
      }
    }
  }

  struct Slot {
    Cache cache;
    int64_t layer, head, position;

    const char* name() const { return cache_names[static_cast<size_t>(cache)]; }
  };

  TrueVector load(const Tensors& caches, const Slot& slot, std::span<double> got) const {
    const int64_t row =
        (slot.layer * shape_.kv_heads + slot.head) * shape_.capacity + slot.position;
    caches.at(slot.name()).read(row * shape_.head_dim, got);
    return transcript_->slot(slot.cache, slot.layer, slot.head, slot.position);
  }

  Finding explain(const Step& step, const Tensors& caches, const Slot& first) const {
    const Tally& tally = tallies_[static_cast<size_t>(first.cache)];
    std::vector<double> got(shape_.head_dim);
    int64_t wrong = 0;
    for (Slot slot = first; slot.position < step.end(); ++slot.position) {
      for (slot.head = 0; slot.head < shape_.kv_heads; ++slot.head) {
        const TrueVector truth = load(caches, slot, got);
        wrong += tally.judge(got, truth).overshoot > 1 ? 1 : 0;
      }
    }
    std::vector<double> before(shape_.head_dim);
    load(inputs_, first, before);
    const TrueVector truth = load(caches, first, got);
    const Tally::Verdict verdict = tally.judge(got, truth);

    Finding finding{
        .message = fmt::format("{} has {} wrong {} in this layer, outside {}", first.name(), wrong,
                               wrong == 1 ? "vector" : "vectors", tally.standard_name()),
        .output = first.name()};
    if (!std::isfinite(verdict.largest_error)) finding.kind = FindingKind::non_finite;
    if (first.position < step.position) {
      finding.message += "; this step changed a slot that an earlier one had filled";
    } else if (got == before) {
      finding.kind = FindingKind::unwritten_output;
      finding.message += "; the first was never written";
    }
    finding.message += describe_worst(fmt::format("{}[{},{},{},{}]", first.name(), first.layer,
                                                  first.head, first.position, verdict.worst),
                                      got[verdict.worst], truth, verdict);
    return finding;
  }

  void check_logits(const Waiting& given, const TrueVector& truth,
                    const Tally::Verdict& verdict) const {
    const int64_t position = given.step.end() - 1;
    if (verdict.overshoot > 1) {
      Finding finding{.message = "the logits are outside " + logits_.standard_name(),
                      .output = "logits"};
      if (!std::isfinite(verdict.largest_error)) finding.kind = FindingKind::non_finite;
      finding.message += describe_worst(fmt::format("logits[{}]", verdict.worst),
                                        given.logits[verdict.worst], truth, verdict);
      throw Diverged(given.step, std::move(finding), position);
    }
    if (is_greedy(given)) return;
    throw Diverged(given.step,
                   {.message = fmt::format("gave the token {}, but its largest logit is for {}",
                                           given.token, argmax(given.logits)),
                    .output = "next_token"},
                   position);
  }

  void accept(const Waiting& given, const TrueVector& truth) {
    const Tally::Verdict verdict = logits_.add(given.logits, truth);
    tokens_right_ = is_greedy(given);
    check_logits(given, truth, verdict);
    record_.tokens.push_back(given.token);
    if (given.token != argmax(truth.values)) record_.near_ties.push_back(given.step.index);

    // A kernel whose sums vary from run to run may let any of these win next time.
    const double least = given.logits[given.token] - 4 * verdict.largest_error;
    std::vector<int64_t>& contenders = contenders_.emplace_back();
    for (int64_t token = 0; token < shape_.vocab; ++token) {
      if (given.logits[token] >= least) contenders.push_back(token);
    }
    const bool zeros_pass = logits_.judge(std::vector<double>(shape_.vocab), truth).overshoot <= 1;
    if (zeros_pass && warnings_.empty()) {
      warnings_.push_back({.kind = FindingKind::insensitive_case,
                           .severity = Severity::warning,
                           .message = "the logits would also pass if they were all zero; use a "
                                      "wider dtype or accumulator, or set a smaller tolerance",
                           .output = "logits"});
    }
  }

  void sum_up() {
    for (size_t i = 0; i < cache_names.size(); ++i)
      metrics_[cache_names[i]] = tallies_[i].metrics();
    metrics_["logits"] = logits_.metrics();
    const auto count = metrics_["logits"].rows_checked;
    OutputMetrics& token = metrics_["next_token"];
    token = {.decided_by = "exact", .rows_total = count, .rows_checked = count};
    if (count > 0)
      token.candidate_vs_fp64_sample =
          Comparison{.allclose = tokens_right_, .passed = tokens_right_};
  }

  const Problem& problem_;
  DecoderShape shape_;
  Tensors inputs_;
  std::function<std::shared_ptr<Transcript>()> get_transcript_;
  std::shared_ptr<Transcript> transcript_;
  std::vector<int64_t> tokens_;  // the prompt, and then the side's own
  Tensors seen_;                 // the caches, as far as the side has filled them
  std::vector<Waiting> waiting_;
  std::vector<std::vector<int64_t>> contenders_;  // for each generated token
  std::array<Tally, 2> tallies_;
  Tally logits_;
  bool tokens_right_ = true;
};

}  // namespace

std::unique_ptr<Examiner> decoder_examiner(
    const Problem& problem, Tensors inputs,
    std::function<std::shared_ptr<Transcript>()> transcript) {
  return std::make_unique<DecoderExaminer>(problem, std::move(inputs), std::move(transcript));
}

}  // namespace kg
