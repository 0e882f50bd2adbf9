// The reference follows the tokens that the side itself chose, so that a near-tie, which either
// token may win, does not make every later step look wrong.
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "judge/standard.hpp"
#include "oracle/step_judge.hpp"
#include "tensor/slice.hpp"

namespace kg {
namespace {

constexpr std::array cache_names{"k_cache", "v_cache"};
constexpr size_t position_axis = 2;
// The reference reads every weight once for a batch, so generated steps wait to be judged together.
constexpr size_t most_waiting_steps = 64;

using Truth = std::vector<Expected>;

Truth expectations(const TrueVector& vector) {
  Truth truth(vector.values.size(), {.careful = {.drift = vector.allowed}});
  for (size_t i = 0; i < truth.size(); ++i) truth[i].value = vector.values[i];
  return truth;
}

int64_t argmax(const std::vector<double>& values) {
  return std::ranges::max_element(values) - values.begin();
}

// One of the outputs, which is judged a vector at a time, with the totals so far.
struct Output {
  Output(const Problem& problem, const char* name)
      : standard(problem, problem.tensor(name), true) {}

  double score(std::span<const double> got, const Truth& truth) const {
    return standard.score(Level::loose, truth, got, std::ssize(got)).total();
  }

  double add(std::span<const double> got, const Truth& truth) {
    for (size_t i = 0; i < got.size(); ++i) {
      difference.add(got[i], truth[i].value, standard.closeness());
      max_ulp = std::max(max_ulp, standard.ulps(truth[i].value, got[i]));
    }
    ++vectors;
    const double now = score(got, truth);
    worst = std::max(worst, now);
    return now;
  }

  // Ends the message with the worst element, whose name starts with `vector`.
  Observation explain(Observation seen, const std::string& vector, std::span<const double> got,
                      const Truth& truth) const {
    const size_t at = std::ranges::max(std::views::iota(size_t{0}, got.size()), {}, [&](size_t i) {
      return standard.overshoot(Level::loose, truth[i], got[i]);
    });
    if (seen.kind == FindingKind::mismatch && !std::isfinite(got[at]))
      seen.kind = FindingKind::non_finite;
    seen.message += fmt::format(
        "\nworst: {}{}] is {:.8g}, the reference {:.8g}, allowed error {:.2g}; {:.3g} times the "
        "limit",
        vector, at, got[at], truth[at].value, standard.limit(Level::loose, truth[at]),
        score(got, truth));
    return seen;
  }

  Standard standard;
  Difference difference;
  double worst = 0;
  double max_ulp = 0;
  int64_t vectors = 0;
};

class DecoderJudge final : public StepJudge {
 public:
  DecoderJudge(const Problem& problem, Tensors inputs, GetTranscript transcript)
      : problem_(problem),
        shape_(problem.params),
        inputs_(std::move(inputs)),
        get_transcript_(std::move(transcript)),
        caches_{Output(problem, cache_names[0]), Output(problem, cache_names[1])},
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

  void take(const Step& step, const Tensors& outputs) override {
    if (step.index == 0) {
      for (const char* name : cache_names) filled_[name] = inputs_.at(name).clone();
    }
    // Slots that have been judged need only be the same still.
    const bool intact = has_filled(outputs, step.position);
    if (!intact) settle();
    const Waiting& latest = waiting_.emplace_back(keep(step, outputs, intact ? step.position : 0));
    const bool usable = !step.needs_logits.value() || is_greedy(latest);
    if (*step.needs_logits && usable) tokens_[step.end()] = latest.token;
    if (!usable || !intact || step.is_last || step.end() <= shape_.prompt_len ||
        waiting_.size() == most_waiting_steps)
      settle();
    if (!step.is_last) return;
    result = filled_;
    for (const char* name : {"logits", "next_token"}) (*result)[name] = outputs.at(name).clone();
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
        check_caches(steps[i].step, filled_, steps[i].first_slot, true);
        if (!logits.empty()) accept(steps[i], logits[i]);
        ++record.steps_checked;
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
    if (step.ends_stage && !has_filled(outputs, step.end())) {
      follow(step);
      check_caches(step, outputs, 0, false);
      same = false;
    }
    const bool drifted =
        step.is_last && !same_bits(outputs.at("logits"), result.value().at("logits"));
    if (drifted || !is_greedy(now)) {
      follow(step);
      const Truth truth = expectations(transcript_->logits(inputs_, step.end() - 1, 1).front());
      check_logits(now, truth, logits_.score(now.logits, truth));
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

  Waiting keep(const Step& step, const Tensors& outputs, int64_t first_slot) {
    for (const char* name : cache_names) {
      copy(slice(outputs.at(name), position_axis, first_slot, step.end() - first_slot),
           slice(filled_.at(name), position_axis, first_slot, step.end() - first_slot));
    }
    Waiting taken = read(step, outputs);
    taken.first_slot = first_slot;
    return taken;
  }

  bool has_filled(const Tensors& outputs, int64_t slots) const {
    return std::ranges::all_of(cache_names, [&](const char* name) {
      return same_bits(slice(outputs.at(name), position_axis, 0, slots),
                       slice(filled_.at(name), position_axis, 0, slots));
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
            const Truth truth = load(caches, slot, got);
            Output& cache = caches_[which];
            if ((counted ? cache.add(got, truth) : cache.score(got, truth)) > 1)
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

  Truth load(const Tensors& caches, const Slot& slot, std::span<double> got) const {
    const int64_t row =
        (slot.layer * shape_.kv_heads + slot.head) * shape_.capacity + slot.position;
    caches.at(slot.name()).read(row * shape_.head_dim, got);
    return expectations(transcript_->slot(slot.cache, slot.layer, slot.head, slot.position));
  }

  Observation explain(const Step& step, const Tensors& caches, const Slot& first) const {
    const Output& cache = caches_[static_cast<size_t>(first.cache)];
    std::vector<double> got(shape_.head_dim);
    int64_t wrong = 0;
    for (Slot slot = first; slot.position < step.end(); ++slot.position) {
      for (slot.head = 0; slot.head < shape_.kv_heads; ++slot.head) {
        const Truth truth = load(caches, slot, got);
        wrong += cache.score(got, truth) > 1 ? 1 : 0;
      }
    }
    std::vector<double> before(shape_.head_dim);
    load(inputs_, first, before);
    const Truth truth = load(caches, first, got);

    Observation seen{.message = fmt::format("{} has {} wrong {} in this layer, outside {}",
                                            first.name(), wrong, wrong == 1 ? "vector" : "vectors",
                                            cache.standard.name(Level::loose)),
                     .output = first.name()};
    if (first.position < step.position) {
      seen.message += "; this step changed a slot that an earlier one had filled";
    } else if (got == before) {
      seen.kind = FindingKind::unwritten_output;
      seen.message += "; the first was never written";
    }
    return cache.explain(
        seen, fmt::format("{}[{},{},{},", first.name(), first.layer, first.head, first.position),
        got, truth);
  }

  void check_logits(const Waiting& given, const Truth& truth, double score) const {
    const int64_t position = given.step.end() - 1;
    if (score > 1) {
      const Observation seen{
          .message = "the logits are outside " + logits_.standard.name(Level::loose),
          .output = "logits"};
      throw Diverged(given.step, logits_.explain(seen, "logits[", given.logits, truth), position);
    }
    if (is_greedy(given)) return;
    throw Diverged(given.step,
                   {.message = fmt::format("gave the token {}, but its largest logit is for {}",
                                           given.token, argmax(given.logits)),
                    .output = "next_token"},
                   position);
  }

  void accept(const Waiting& given, const TrueVector& logits) {
    const Truth truth = expectations(logits);
    tokens_right_ = is_greedy(given);
    check_logits(given, truth, logits_.add(given.logits, truth));
    record.tokens.push_back(given.token);
    if (given.token != argmax(logits.values)) record.near_ties.push_back(given.step.index);

    // A kernel whose sums vary from run to run may let any of these win next time.
    const double least =
        given.logits[given.token] - 4 * difference_from(truth, given.logits, {}).max_abs;
    std::vector<int64_t>& contenders = contenders_.emplace_back();
    for (int64_t token = 0; token < shape_.vocab; ++token) {
      if (given.logits[token] >= least) contenders.push_back(token);
    }
    const bool zeros_pass = logits_.score(std::vector<double>(shape_.vocab), truth) <= 1;
    if (zeros_pass && remarks.empty()) {
      remarks.push_back({.kind = FindingKind::insensitive_case,
                         .message = "the logits would also pass if they were all zero; use a "
                                    "wider dtype or accumulator, or set a smaller tolerance",
                         .output = "logits"});
    }
  }

  void sum_up() {
    const auto add = [&](const char* name, const Output& output) {
      OutputMetrics& figures = metrics[name] = {"budget"};
      if (output.vectors == 0) return;
      figures = output.standard.blank_metrics();
      figures.rows_total = figures.rows_checked = output.vectors;
      figures.candidate_vs_fp64_sample =
          output.standard.comparison(output.difference, output.worst, output.worst);
      figures.candidate_vs_fp64_sample->max_ulp = output.max_ulp;
    };
    for (size_t i = 0; i < cache_names.size(); ++i) add(cache_names[i], caches_[i]);
    add("logits", logits_);
    const auto count = metrics["logits"].rows_checked;
    OutputMetrics& token = metrics["next_token"];
    token = {.decided_by = "exact", .rows_total = count, .rows_checked = count};
    if (count > 0)
      token.candidate_vs_fp64_sample =
          Comparison{.allclose = tokens_right_, .passed = tokens_right_};
  }

  const Problem& problem_;
  DecoderShape shape_;
  Tensors inputs_;
  GetTranscript get_transcript_;
  std::shared_ptr<Transcript> transcript_;
  std::vector<int64_t> tokens_;  // the prompt, and then the side's own
  Tensors filled_;               // the caches, as far as the side has filled them
  std::vector<Waiting> waiting_;
  std::vector<std::vector<int64_t>> contenders_;  // for each generated token
  std::array<Output, 2> caches_;
  Output logits_;
  bool tokens_right_ = true;
};

}  // namespace

std::unique_ptr<StepJudge> decoder_judge(const Problem& problem, Tensors inputs,
                                         GetTranscript transcript) {
  return std::make_unique<DecoderJudge>(problem, std::move(inputs), std::move(transcript));
}

}  // namespace kg
