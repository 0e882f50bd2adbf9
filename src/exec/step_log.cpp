#include "exec/step_log.hpp"

#include <cstring>

#include "base/error.hpp"

namespace kg {
namespace {

// Of two row-major tensors with one layout.
std::vector<double> changed_positions(const Tensor& before, const Tensor& now) {
  constexpr int64_t block = 256;
  std::array<std::array<std::byte, block * most_code_bytes>, 2> scratch;
  const auto differ = [&](int64_t at, int64_t count) {
    return std::memcmp(before.codes(at, count, scratch[0].data()),
                       now.codes(at, count, scratch[1].data()),
                       count * code_bytes(now.dtype())) != 0;
  };
  std::vector<double> positions;
  for (int64_t begin = 0, total = now.count(); begin < total; begin += block) {
    const int64_t end = std::min(begin + block, total);
    if (!differ(begin, end - begin)) continue;
    for (int64_t at = begin; at < end; ++at) {
      if (differ(at, 1)) positions.push_back(static_cast<double>(at));
    }
  }
  return positions;
}

void copy_element(const Tensor& from, int64_t source, const Tensor& to, int64_t target) {
  std::array<std::byte, most_code_bytes> scratch;
  to.write_codes(target, 1, from.codes(source, 1, scratch.data()));
}

Tensor patched(const Tensor& before, const std::vector<double>& positions, const Tensor& values) {
  if (values.dtype() != before.dtype() || values.count() != std::ssize(positions))
    throw Error("a step's changes do not fit their tensor");
  Tensor now = before.clone();
  for (int64_t i = 0; i < values.count(); ++i) {
    if (!(positions[i] >= 0 && positions[i] < static_cast<double>(now.count())))
      throw Error("a step's changes lie outside their tensor");
    copy_element(values, i, now, static_cast<int64_t>(positions[i]));
  }
  return now;
}

}  // namespace

Tensors tensors_under(const Tensors& all, std::string_view prefix) {
  const std::string lead = fmt::format("{}.", prefix);
  Tensors tensors;
  for (auto at = all.lower_bound(lead); at != all.end() && at->first.starts_with(lead); ++at)
    tensors[at->first.substr(lead.size())] = at->second;
  return tensors;
}

void StepLog::record(const std::string& track, const Tensors& frame) {
  Track& state = tracks_[track];
  const std::string group = fmt::format("{}_{}", track, state.frames++);
  for (const auto& [name, given] : frame) {
    const Tensor now = given.clone();
    const Tensor before = std::exchange(state.latest[name], now);
    Tensor& kept = stored_[fmt::format("{}.{}", group, name)] = now;
    if (before.data == nullptr || before.layout != now.layout) continue;
    const std::vector<double> positions = changed_positions(before, now);
    const int64_t count = std::ssize(positions);
    if (bytes_for(DType::i64, count) + bytes_for(now.dtype(), count) >= now.layout.bytes())
      continue;
    kept = Tensor::allocate(now.dtype(), {count});
    for (int64_t i = 0; i < count; ++i)
      copy_element(now, static_cast<int64_t>(positions[i]), kept, i);
    stored_[fmt::format("{}_at.{}", group, name)] =
        Tensor::from_values(DType::i64, {count}, positions);
  }
}

std::optional<Tensors> StepLog::next(const std::string& track) {
  Track& state = tracks_[track];
  const std::string group = fmt::format("{}_{}", track, state.frames++);
  Tensors frame = tensors_under(stored_, group);
  if (frame.empty()) return std::nullopt;
  for (const auto& [name, positions] : tensors_under(stored_, group + "_at")) {
    if (!frame.contains(name) || !state.latest.contains(name))
      throw Error("{} changes {}, which has no earlier value", group, name);
    frame[name] = patched(state.latest.at(name), positions.values(), frame.at(name));
  }
  for (const auto& [name, tensor] : frame) state.latest[name] = tensor;
  return frame;
}

}  // namespace kg
