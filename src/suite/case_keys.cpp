#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"

namespace kg {
namespace {

using namespace std::string_view_literals;

void read_name(CaseSource& source, Node value) {
  check_label(value.text(), value);
  source.settings.name = value.text();
}

void read_op(CaseSource& source, Node value) {
  const std::string& name = value.text();
  try {
    source.op = &op_named(name);
  } catch (const Error& error) {
    value.fail(error.what());
  }
}

// A param fixes an axis that an earlier layer listed, but not one that its own layer lists.
void read_case_params(CaseSource& source, Node value) {
  read_params(source.params, value);
  for (const Member& param : value.members()) source.matrix.erase(param.key);
}

void read_matrix(CaseSource& source, Node value) {
  if (value.is_null()) return source.matrix.clear();
  for (const auto& [name, values] : value.members()) {
    check_label(name, values);
    source.matrix.erase(name);
    if (values.is_null()) continue;
    for (const Node item : values.one_or_many())
      source.matrix[name].push_back({item.scalar(), item});
    if (!source.matrix.contains(name)) values.fail("expected at least one value but got none");
  }
}

void read_tune(CaseSource& source, Node value) {
  if (value.is_null()) return source.tune.clear();
  for (const auto& [name, values] : value.members()) {
    check_label(name, values);
    source.tune.erase(name);
    if (values.is_null()) continue;
    std::set<Value> seen;
    for (const Node item : values.one_or_many()) {
      if (!seen.insert(item.scalar()).second) item.fail("this value is listed twice");
      source.tune[name].push_back(item.scalar());
    }
    if (seen.empty()) values.fail("expected at least one value but got none");
  }
}

void read_candidate(CaseSource& source, Node value) {
  std::optional<KernelSpec> kernel = source.settings.candidate;
  read_kernel(kernel, source.kernel_params["candidate"], *source.file, value);
  source.settings.candidate = kernel.value_or(KernelSpec{});
}

void read_optional_kernel(CaseSource& source, std::optional<KernelSpec> Case::*kernel,
                          const char* key, Node value) {
  read_kernel(source.settings.*kernel, source.kernel_params[key], *source.file, value);
}

void read_accumulate(CaseSource& source, Node given) {
  for (const Member& member : given.is_object() ? given.members() : std::vector<Member>()) {
    if (member.key != "type" && member.key != "promote_every")
      member.value.fail(R"(expected the keys "type" and "promote_every")");
  }
  const Node value = given.is_object() ? given.find("type") : given;
  if (!value) given.fail(R"(the key "type" is missing)");
  const auto dtype = parse_dtype(value.text());
  const auto* spelt_as_dtype = std::ranges::find(accumulate_names, dtype ? name_of(*dtype) : "");
  source.accumulate = static_cast<Accumulate>(spelt_as_dtype != accumulate_names.end()
                                                  ? spelt_as_dtype - accumulate_names.begin()
                                                  : value.choice(accumulate_names));
  const Node interval = given.find_set("promote_every");
  source.promote_every = interval ? interval.integer() : 0;
  if (interval && source.promote_every < 1) interval.expected("a number of terms");
  if (interval && source.accumulate != Accumulate::fp8_tensor_core)
    interval.fail("only the sums of fp8_tensor_core are promoted");
}

void read_max_slowdown(TimingSpec& timing, Node value) {
  Value given = value.scalar();
  if (value.is_text() && trim(value.text()).ends_with('%')) {
    given = value.text().substr(0, value.text().rfind('%'));
  }
  const double percent = as_real(work_out({given, value}, Arithmetic::real, {}));
  if (!std::isfinite(percent) || percent < 0) value.expected("a percentage of 0 or more");
  timing.max_slowdown = percent;
}

void read_timing(CaseSource& source, Node value) {
  static constexpr auto keys = std::to_array<Key<TimingSpec>>({
      {"max_slowdown", read_max_slowdown},
      {"clock",
       [](TimingSpec& t, Node v) { t.clock = static_cast<ClockKind>(v.choice(clock_names)); }},
      {"cache",
       [](TimingSpec& t, Node v) { t.cache = static_cast<CacheState>(v.choice(cache_names)); }},
  });
  TimingSpec& timing = source.settings.timing;
  timing.enabled = value.is_object() || value.flag();
  if (!value.is_object()) return;
  for (const Member& member : value.members()) find_key(keys, member).read(timing, member.value);
}

void read_device(CaseSource& source, Node value) {
  const std::string name = value.is_null() ? "" : value.text();
  try {
    source.settings.device = value.is_null() ? "" : parse_device(name);
  } catch (const Error& error) {
    value.fail(error.what());
  }
}

void read_finding_kind(KnownFailure& failure, Node value) {
  const auto kind = parse_finding_kind(value.text());
  if (!kind) value.fail(unknown_name("finding kind", value.text(), finding_kind_names()));
  failure.kind = *kind;
}

void read_known_failure(CaseSource& source, Node value) {
  static constexpr auto keys = std::to_array<Key<KnownFailure>>({
      {"kind", read_finding_kind},
      {"reason", [](KnownFailure& failure, Node v) { failure.reason = v.text(); }},
  });
  std::optional<KnownFailure>& known = source.settings.known_failure;
  if (value.is_null()) return known.reset();
  KnownFailure failure = known.value_or(KnownFailure{});
  for (const Member& member : value.members()) find_key(keys, member).read(failure, member.value);
  if (!known && !value.find("kind")) value.fail("the key \"kind\" is missing");
  known = failure;
}

int64_t size_from(Node value, int64_t least) {
  const int64_t size = value.integer();
  if (size < least || size > INT32_MAX)
    value.expected(fmt::format("a whole number from {} to {}", least, INT32_MAX));
  return size;
}

void read_sizes(CaseSource& source, Node value) {
  static constexpr auto keys = std::to_array<Key<SizeRule>>({
      {"min", [](SizeRule& rule, Node v) { rule.least = size_from(v, 0); }},
      {"multiple_of", [](SizeRule& rule, Node v) { rule.multiple_of = size_from(v, 1); }},
  });
  if (value.is_null()) return source.settings.sizes.clear();
  for (const auto& [key, given] : value.members()) {
    const std::string name(key);
    source.size_places[name] = given;
    if (given.is_null()) {
      source.settings.sizes.erase(name);
      continue;
    }
    for (const Member& member : given.members())
      find_key(keys, member).read(source.settings.sizes[name], member.value);
  }
}

// For a key that has one possible value, which null takes back.
bool is_word(Node value, std::string_view word) {
  return !value.is_null() && value.choice(std::array{word}) == 0;
}

// Params are scalars, so a listed prompt travels as text.
Value token_ids(Node list) {
  std::vector<std::string> ids;
  for (const Node item : list.items()) ids.push_back(std::to_string(item.unsigned_integer()));
  return join(ids, " ");
}

void read_elsewhere(CaseSource& /*source*/, Node /*value*/) {}

// Read in this order, whatever the file's. A new key is one row here, one line in case_writer.cpp,
// and an entry in reports/case.schema.json, from which scripts/reference writes the manual.
constexpr auto keys = std::to_array<Key<CaseSource>>({
    {"$schema", [](CaseSource&, Node v) { v.text(); }},
    {"description", [](CaseSource&, Node v) { v.text(); }},
    {"name", read_name},
    {"op", read_op},
    {"params", read_case_params},
    {"matrix", read_matrix},
    {"exclude", [](CaseSource& s, Node v) { s.exclude = v.is_null() ? Node() : v; }},
    {"variants", read_elsewhere},
    {"candidate", read_candidate},
    {"original",
     [](CaseSource& s, Node v) { read_optional_kernel(s, &Case::original, "original", v); }},
    {"reference",
     [](CaseSource& s, Node v) { read_optional_kernel(s, &Case::reference, "reference", v); }},
    {"generate",
     [](CaseSource& s, Node v) { read_optional_kernel(s, &Case::generate, "generate", v); }},
    {"canonicalize",
     [](CaseSource& s, Node v) {
       read_optional_kernel(s, &Case::canonicalize, "canonicalize", v);
     }},
    {"tensors", read_tensors},
    {"sequence", [](CaseSource& s, Node v) { s.sequence = v.is_null() ? Node() : v; }},
    {"mode",
     [](CaseSource& s, Node v) {
       s.backward = v.choice(std::array{"forward"sv, "forward_backward"sv}) == 1;
     }},
    {"tolerance", [](CaseSource& s, Node v) { read_tolerance(s.tolerance, v); }},
    {"accumulate", read_accumulate},
    {"intermediates",
     [](CaseSource& s, Node v) { s.storage_intermediates = is_word(v, "storage"); }},
    {"nan",
     [](CaseSource& s, Node v) {
       s.ignores_nan = !v.is_null() && v.choice(std::array{"propagate"sv, "ignore"sv}) == 1;
     }},
    {"device", read_device},
    {"timing", read_timing},
    {"expect", [](CaseSource& s, Node v) { s.settings.expect_error = is_word(v, "error"); }},
    {"skip", [](CaseSource& s, Node v) { s.settings.skip = v.is_null() ? "" : v.text(); }},
    {"known_failure", read_known_failure},
    {"bitwise", [](CaseSource& s, Node v) { s.settings.bitwise = v.flag(); }},
    {"deterministic", [](CaseSource& s, Node v) { s.settings.deterministic = v.flag(); }},
    {"probes", [](CaseSource& s, Node v) { s.settings.probes = v.flag(); }},
    {"sizes", read_sizes},
    {"tune", read_tune},
    {"tune_by", [](CaseSource& s, Node v) { s.tune_by = v.is_null() ? "" : v.text(); }},
    {"held_out", [](CaseSource& s, Node v) { s.held_out = v.flag(); }},
    {"seed", [](CaseSource& s, Node v) { s.settings.seed = v.unsigned_integer(); }},
});

}  // namespace

std::span<const Key<CaseSource>> case_keys() { return keys; }

void read_case_keys(CaseSource& source, Node layer) {
  std::array<Node, keys.size()> values;
  for (const Member& member : layer.members()) {
    values[&find_key(keys, member) - keys.data()] = member.value;
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (values[i]) keys[i].read(source, values[i]);
  }
}

void read_params(GivenParams& params, Node layer) {
  for (const auto& [name, value] : layer.members()) {
    check_label(name, value);
    params.erase(name);
    if (value.is_null()) continue;
    params[name] = {name == "prompt" && value.is_array() ? token_ids(value) : value.scalar(),
                    value};
  }
}

void check_label(std::string_view label, Node place) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7F; };
  if (label.empty() || std::ranges::any_of(label, is_control)) {
    place.fail("a name cannot be empty or hold a control character");
  }
}

}  // namespace kg
