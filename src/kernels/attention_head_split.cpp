// A dispatcher in front of the attention kernels. Its fused path takes only a few rows for each KV
// head; with the param `split_heads`, a call that has more is cut into several that fit.
#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "kernels/support/call.hpp"
#include "kernels/support/decoded.hpp"

KG_EXPORT int attention_flash(const kg_call* call);
KG_EXPORT int attention_simple(const kg_call* call);

namespace kg::kernels {
namespace {

constexpr int64_t fused_rows = 32;  // queries times the heads that share a KV head
constexpr int64_t fused_queries = 8;

struct Plan {
  int64_t heads_a_call;
  int64_t calls;
};

std::optional<Plan> plan_for(int64_t queries, int64_t heads, int64_t kv_heads) {
  if (queries <= 0 || heads <= 0 || kv_heads <= 0 || heads % kv_heads != 0) return std::nullopt;
  const int64_t group = heads / kv_heads;
  const int64_t fitting = fused_rows / queries;
  if (fitting == 0 || group <= fitting) return std::nullopt;
  return Plan{fitting, kv_heads * ((group + fitting - 1) / fitting)};
}

std::string bracketed(std::string_view text) { return std::string("[").append(text) + ']'; }

std::string json_list(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers)
    text.append(text.empty() ? "" : ",").append(std::to_string(number));
  return bracketed(text);
}

// The outer call, with some of its tensors narrowed to a run of heads.
class InnerCall : public kg_call {
 public:
  explicit InnerCall(const kg_call* outer) : kg_call(*outer), outer_(outer) {
    tensor = [](const kg_call* call, const char* name) { return of(call).find(name); };
    number = [](const kg_call* call, const char* name, double fallback) {
      const InnerCall& self = of(call);
      const std::string_view key = name;
      const bool narrowed = !self.parts_.empty() && (key == "heads" || key == "kv_heads");
      return narrowed ? fallback : self.outer_->number(self.outer_, name, fallback);
    };
    text = [](const kg_call* call, const char* name, const char* fallback) {
      return of(call).outer_->text(of(call).outer_, name, fallback);
    };
    workspace = [](const kg_call* call, size_t bytes) {
      return of(call).outer_->workspace(of(call).outer_, bytes);
    };
    note = [](const kg_call* /*call*/, const char* /*key*/, const char* /*json*/) {};
    fail = [](const kg_call* call, const char* message) {
      const InnerCall& self = of(call);
      const std::string placed = message + (", in the inner call " + self.shapes());
      return self.outer_->fail(self.outer_, placed.c_str());
    };
  }

  // Keeps `count` of a tensor's `heads` heads, which lie on its `axis` from the end.
  void narrow(const char* name, int axis, int64_t heads, int64_t first, int64_t count) {
    const kg_tensor* whole = find(name);
    if (whole == nullptr) return;
    if (needs_decoding(outer_, name)) throw Unsupported{};
    const int at = whole->ndim - axis;
    if (at < 0 || whole->shape[at] != heads) {
      throw Refusal(name + (": expected " + std::to_string(heads)) + " heads but got the shape " +
                    shape_of(name));
    }
    Part& part =
        parts_.emplace_back(Part{name, *whole, {whole->shape, whole->shape + whole->ndim}});
    part.shape[at] = count;
    part.tensor.shape = part.shape.data();
    part.tensor.data =
        static_cast<std::byte*>(whole->data) + first * whole->strides[at] * (whole->dtype.bits / 8);
  }

  std::string shapes() const {
    return R"({"q":)" + shape_of("q") + R"(,"k":)" + shape_of("k") + R"(,"v":)" + shape_of("v") +
           R"(,"mask":)" + shape_of("mask") + "}";
  }

  // 1 for an axis that the tensor lacks, as in broadcasting.
  int64_t size_from_end(const char* name, int axis) const {
    const kg_tensor* found = find(name);
    return found == nullptr || found->ndim < axis ? 1 : found->shape[found->ndim - axis];
  }

 private:
  struct Part {
    std::string_view name;
    kg_tensor tensor;
    std::vector<int64_t> shape;
  };

  static const InnerCall& of(const kg_call* call) { return *static_cast<const InnerCall*>(call); }

  const kg_tensor* find(const char* name) const {
    const auto part = std::ranges::find(parts_, std::string_view(name), &Part::name);
    return part != parts_.end() ? &part->tensor : outer_->tensor(outer_, name);
  }

  std::string shape_of(const char* name) const {
    const kg_tensor* found = find(name);
    return found == nullptr ? "null" : json_list({found->shape, found->shape + found->ndim});
  }

  const kg_call* outer_;
  std::list<Part> parts_;
};

enum class Masks : uint8_t { sliced, whole };

class Dispatcher {
 public:
  Dispatcher(const kg_call* call, Masks masks)
      : call_(call),
        masks_(masks),
        heads_(Call(call).integer("heads", 0)),
        kv_heads_(Call(call).integer("kv_heads", heads_)) {}

  int run() {
    const Call call(call_);
    if (call.has("grad_out")) return KG_UNSUPPORTED;
    const std::optional<Plan> plan = call.flag("split_heads")
                                         ? plan_for(call.integer("q_len", 0), heads_, kv_heads_)
                                         : std::nullopt;
    note("plan", plan ? json_list(std::array{plan->heads_a_call, plan->calls}) : "null");
    int status = KG_OK;
    try {
      status = plan ? attend_in_parts(plan->heads_a_call) : attend(InnerCall(call_));
    } catch (const std::exception& error) {
      status = call_->fail(call_, error.what());
    }
    note("calls", bracketed(trace_));
    if (status == KG_OK) note("fused_calls", std::to_string(fused_calls_));
    return status;
  }

 private:
  void note(const char* key, const std::string& json) const {
    call_->note(call_, key, json.c_str());
  }

  int attend(const InnerCall& inner) {
    trace_.append(trace_.empty() ? "" : ",").append(inner.shapes());
    const int64_t queries = inner.size_from_end("q", 2);
    const bool fused =
        queries <= std::min(fused_queries, inner.size_from_end("k", 2)) &&
        queries * inner.size_from_end("q", 3) <= fused_rows * inner.size_from_end("k", 3);
    fused_calls_ += fused ? 1 : 0;
    return fused ? attention_flash(&inner) : attention_simple(&inner);
  }

  int attend_in_parts(int64_t heads_a_call) {
    const int64_t group = heads_ / kv_heads_;
    for (int64_t first = 0; first < heads_;) {
      const int64_t count = std::min(heads_a_call, group - first % group);
      InnerCall inner(call_);
      for (const char* name : {"q", "out"}) inner.narrow(name, 3, heads_, first, count);
      for (const char* name : {"k", "v"}) inner.narrow(name, 3, kv_heads_, first / group, 1);
      inner.narrow("alibi_slopes", 1, heads_, first, count);
      if (masks_ == Masks::sliced && inner.size_from_end("mask", 3) != 1)
        inner.narrow("mask", 3, heads_, first, count);
      if (const int status = attend(inner); status != KG_OK) return status;
      first += count;
    }
    return KG_OK;
  }

  const kg_call* call_;
  Masks masks_;
  int64_t heads_;
  int64_t kv_heads_;
  std::string trace_;
  int64_t fused_calls_ = 0;
};

}  // namespace
}  // namespace kg::kernels

KG_EXPORT int attention_head_split(const kg_call* call) {
  return kg::kernels::Dispatcher(call, kg::kernels::Masks::sliced).run();
}

// Wrong on purpose, to show what cases/attention_head_split.json catches.
KG_EXPORT int attention_head_split_unsliced(const kg_call* call) {
  return kg::kernels::Dispatcher(call, kg::kernels::Masks::whole).run();
}
