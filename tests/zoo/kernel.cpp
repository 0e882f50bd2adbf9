#include "kernel.hpp"

#include <cmath>
#include <cstring>
#include <map>
#include <random>
#include <thread>
#include <utility>

#include "gradients.hpp"

namespace zoo {

using kg::kernels::View;

// What a kernel remembers from one call of a case to the next.
struct Memory {
  int64_t calls = 0;
  std::map<const void*, Values> results;
  std::jthread background;
};

namespace {

std::byte* bytes_of(const kg_tensor& tensor) { return static_cast<std::byte*>(tensor.data); }

int64_t extent_in_bytes(const kg_tensor& tensor) {
  int64_t last = 0;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * (tensor.dtype.bits / 8);
}

Values read_with_wrapped_offsets(const kg_tensor& tensor) {
  Values values;
  for (int64_t i = 0; i < tensor.shape[0]; ++i) {
    kg_tensor part = tensor;
    part.data = bytes_of(tensor) +
                int64_t{static_cast<uint32_t>(i * tensor.strides[0])} * (tensor.dtype.bits / 8);
    std::ranges::copy(View(part)[0].values<double>(), std::back_inserter(values));
  }
  return values;
}

// Each of these changes the right values on their way out.
void spoil_values(Values& values, Traits& traits, const kg_call* call, const Memory& memory) {
  const View out(*call->tensor(call, "out"));
  const auto each = [&](auto change) { std::ranges::transform(values, values.begin(), change); };
  const auto one = [&](double factor, double shift) {
    std::mt19937_64 random(static_cast<uint64_t>(call->number(call, "spot", 0)));
    if (values.empty()) return;
    double& value = values[random() % values.size()];
    value = value * factor + shift;
  };
  if (traits.claim("truncate")) each([&](double x) { return truncate_to(out.format(), x); });
  if (traits.claim("through_f16")) each([](double x) { return round_to(Format::f16, x); });
  if (traits.claim("through_bf16")) each([](double x) { return round_to(Format::bf16, x); });
  if (traits.claim("flush")) each([](double x) { return std::abs(x) < 0x1p-126 ? 0 : x; });
  if (traits.claim("zeros")) each([](double) { return 0.0; });
  if (traits.claim("half_percent_high")) each([](double x) { return x * 1.005; });
  if (traits.claim("saturate") && out.format() == Format::f8e4m3) {
    each([](double x) { return std::clamp(x, -448.0, 448.0); });
  }
  if (traits.claim("one_wrong")) one(1.25, 0.25);
  if (traits.claim("one_slightly_wrong")) one(1.05, 0);
  if (traits.claim("one_nan")) one(NAN, 0);
  if (traits.claim("first_call_wrong") && memory.calls == 1) one(1, 1);
  if (traits.claim("every_third_call_wrong") && memory.calls % 3 == 0) one(1, 1);
  if (traits.claim("adds_to_output")) {
    std::ranges::transform(values, out.values<double>(), values.begin(), std::plus());
  }
  if (traits.claim("output_times_zero")) {
    std::ranges::transform(values, out.values<double>(), values.begin(),
                           [](double value, double old) { return value + 0 * old; });
  }
  if (traits.claim("counter_in_workspace")) {
    auto* counter = static_cast<int32_t*>(call->workspace(call, sizeof(int32_t)));
    if (std::exchange(*counter, 0) != 0) each([](double x) { return x / 2; });
  }
}

void damage_memory(Traits& traits, const kg_call* call, const kg_tensor& input) {
  const kg_tensor& out = *call->tensor(call, "out");
  const int size = out.dtype.bits / 8;
  if (traits.claim("writes_past_end")) std::memset(bytes_of(out) + extent_in_bytes(out), 0, size);
  if (traits.claim("writes_before_start")) std::memset(bytes_of(out) - size, 0, size);
  if (traits.claim("writes_row_padding")) {
    std::memset(bytes_of(out) + out.shape[out.ndim - 1] * size, 0, size);
  }
  if (traits.claim("overruns_workspace")) {
    std::memset(call->workspace(call, 160 * sizeof(float)), 0, 192 * sizeof(float));
  }
  if (traits.claim("wipes_input")) std::memset(input.data, 0, extent_in_bytes(input));
  if (traits.claim("flips_input_bit")) bytes_of(input)[0] ^= std::byte{1};
}

// The part of the output that the kernel writes.
View written_part(Traits& traits, const View& out, const Memory& memory) {
  const int last = out.rank() - 1;
  const auto holds_numbers = [&] {
    return std::ranges::none_of(out.values<double>(), [](double x) { return std::isnan(x); });
  };
  if (traits.claim("writes_nothing") || (traits.claim("stops_after_40") && memory.calls > 40) ||
      (traits.claim("trusts_output") && holds_numbers())) {
    return out.slice(0, 0, 0);
  }
  if (traits.claim("first_batch_only")) return out.slice(0, 0, std::min<int64_t>(out.size(0), 1));
  if (traits.claim("whole_vectors_only")) return out.slice(last, 0, out.size(last) / 8 * 8);
  return out;
}

void perform(const kg_call* call, const char* first_input, Compute compute) {
  Memory& memory = *static_cast<Memory*>(call->state);
  ++memory.calls;
  Traits traits(call->text(call, "traits", ""));
  const Inputs inputs(call, traits);
  const View input = inputs.tensor(first_input);
  const View out = inputs.tensor("out");
  const Numerics numerics(traits, input.format());

  Values values = compute(inputs, numerics, traits);
  if (inputs.has("grad_out")) finish_backward(inputs, numerics, traits, values);
  if (traits.claim("cached_on_pointer")) {
    values = memory.results.try_emplace(input.data(), values).first->second;
  }
  spoil_values(values, traits, call, memory);
  const auto write = [values, part = written_part(traits, out, memory), out] {
    part.store(values.data(), out.size(out.rank() - 1));
  };
  const bool always_late = traits.claim("finishes_late");
  if (always_late || (traits.claim("finishes_late_after_40") && memory.calls > 40)) {
    // Or the earlier call's result might land last, which is another fault.
    if (memory.background.joinable()) memory.background.join();
    memory.background = std::jthread([write] {
      const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
      while (std::chrono::steady_clock::now() < until) continue;
      write();
    });
  } else {
    write();
  }
  damage_memory(traits, call, *call->tensor(call, first_input));
  traits.require_all_claimed();
}

}  // namespace

Inputs::Inputs(const kg_call* call, Traits& traits)
    : Call(call),
      call_(call),
      stale_scalar_(traits.claim("stale_scalar")),
      strides_ignored_(traits.claim("strides_ignored")),
      zero_stride_ignored_(traits.claim("zero_stride_ignored")),
      offsets_in_32_bits_(traits.claim("offsets_in_32_bits")),
      alignment_assumed_(traits.claim("alignment_assumed")),
      reads_past_end_(traits.claim("reads_past_end")) {}

Values Inputs::read(const char* name, bool assumed_dense) const {
  if (!has(name)) return {};
  kg_tensor seen = *call_->tensor(call_, name);
  std::vector<int64_t> strides(seen.strides, seen.strides + seen.ndim);
  seen.strides = strides.data();
  int64_t dense = 1;
  for (int axis = seen.ndim - 1; axis >= 0; dense *= seen.shape[axis--]) {
    if (assumed_dense || strides_ignored_ || (zero_stride_ignored_ && strides[axis] == 0))
      strides[axis] = dense;
  }
  if (alignment_assumed_) seen.data = bytes_of(seen) - reinterpret_cast<uintptr_t>(seen.data) % 16;
  Values values =
      offsets_in_32_bits_ ? read_with_wrapped_offsets(seen) : View(seen).values<double>();
  if (reads_past_end_ && !values.empty()) {
    // A tile's tail is loaded unmasked, and then multiplied by zero.
    seen.data = bytes_of(seen) + extent_in_bytes(seen);
    seen.ndim = 0;
    values.back() += 0 * View(seen).values<double>().front();
  }
  return values;
}

double Inputs::scalar(const char* name) const {
  const double value = number(name, 0);
  if (!stale_scalar_) return value;
  // A cache of plans outlives prepare, and its key leaves the scalar out.
  static std::map<std::pair<std::string, int64_t>, double> plans;
  return plans.try_emplace({name, tensor("out").count()}, value).first->second;
}

int run(const kg_call* call, const char* first_input, Compute compute) {
  try {
    perform(call, first_input, compute);
    return KG_OK;
  } catch (const std::exception& error) {
    return call->fail(call, error.what());
  }
}

void* remember() { return new Memory; }
void forget(void* memory) { delete static_cast<Memory*>(memory); }

}  // namespace zoo
