#include "ops/decoder/transcript.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

// A vector, which is one head's slot or the logits, may be off by this many times the largest error
// that the rounded passes make in it, or its track's typical error if that is more. A rounded pass
// is one draw of the errors, and a kernel's are another. Where a model amplifies one direction the
// two can differ severalfold; cases/chunked_prefill.md has the measured scores.
constexpr double margin = 8;

double largest_gap(std::span<const double> a, std::span<const double> b) {
  double gap = 0;
  for (size_t i = 0; i < a.size(); ++i) gap = std::max(gap, std::abs(a[i] - b[i]));
  return gap;
}

}  // namespace

Transcript::Transcript(const Problem& problem)
    : prompt_len_(problem.params.integer("prompt_len")),
      exact_(DecoderShape(problem.params), Rounding()),
      errors_(std::ssize(exact_.tracks()), exact_.tracks().front().rows()),
      squares_(errors_) {
  for (int draw = 0; draw < Rounding::draws_for(problem); ++draw)
    rounded_.emplace_back(DecoderShape(problem.params), Rounding(problem, draw));
}

void Transcript::follow(const Tensors& weights, std::span<const int64_t> tokens) {
  const int64_t known = std::ranges::mismatch(tokens, tokens_).in1 - tokens.begin();
  if (known == std::ssize(tokens)) return;
  tokens_.resize(known);
  exact_.run(weights, known, tokens.subspan(known));
  for (DecoderPass& pass : rounded_) pass.run(weights, known, tokens.subspan(known));
  tokens_.assign(tokens.begin(), tokens.end());
  for (int64_t track = 0; track < errors_.rows(); ++track) {
    for (int64_t at = known; at < std::ssize(tokens); ++at) {
      double error = 0;
      for (const DecoderPass& pass : rounded_) {
        error = std::max(error,
                         largest_gap(exact_.tracks()[track].row(at), pass.tracks()[track].row(at)));
      }
      errors_(track, at) = error;
      squares_(track, at) = error * error + (at > 0 ? squares_(track, at - 1) : 0);
    }
  }
}

// Over the prompt and whatever else precedes the position. It stands in for a lucky draw.
double Transcript::typical_error(size_t track, int64_t position) const {
  const int64_t last = std::max(position, prompt_len_ - 1);
  return std::sqrt(squares_(static_cast<int64_t>(track), last) / static_cast<double>(last + 1));
}

TrueVector Transcript::slot(Cache cache, int64_t layer, int64_t head, int64_t position) const {
  const size_t track = exact_.track_of(cache, layer, head);
  const std::span<const double> values = exact_.tracks()[track].row(position);
  const double own = errors_(static_cast<int64_t>(track), position);
  return {{values.begin(), values.end()}, margin * std::max(own, typical_error(track, position))};
}

std::vector<TrueVector> Transcript::logits(const Tensors& weights, int64_t first,
                                           int64_t count) const {
  const Matrix exact = exact_.logits(weights, first, count);
  std::vector<double> gaps(count);
  for (const DecoderPass& pass : rounded_) {
    const Matrix rounded = pass.logits(weights, first, count);
    for (int64_t i = 0; i < count; ++i)
      gaps[i] = std::max(gaps[i], largest_gap(exact.row(i), rounded.row(i)));
  }
  // Logits have no track, so the last hidden state tells how lucky the draw was at each position.
  const int64_t hidden = errors_.rows() - 1;
  std::vector<TrueVector> rows;
  for (int64_t i = 0; i < count; ++i) {
    const double own = errors_(hidden, first + i);
    const double luck = own > 0 ? std::max(1.0, typical_error(hidden, first + i) / own) : 1;
    rows.push_back({{exact.row(i).begin(), exact.row(i).end()}, margin * luck * gaps[i]});
  }
  return rows;
}

int64_t Transcript::bytes() const {
  size_t values = 0;
  for (const Matrix& track : exact_.tracks()) values += track.values().size();
  return static_cast<int64_t>((1 + rounded_.size()) * values * sizeof(double));
}

}  // namespace kg
