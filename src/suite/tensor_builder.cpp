#include "suite/tensor_builder.hpp"

#include <algorithm>
#include <cmath>

#include "model/logical.hpp"
#include "ops/registry.hpp"
#include "suite/gradient_tensors.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"
#include "suite/quantized_tensors.hpp"
#include "suite/tensor_files.hpp"
#include "tensor/every_value.hpp"

namespace kg {
namespace {

class TensorBuilder {
 public:
  TensorBuilder(const CaseSource& source, const Params& params)
      : source_(source), params_(params), custom_(is_custom(*source.op)) {}

  std::vector<TensorSpec> build(const std::vector<TensorSpec>& shown) {
    specs_ = custom_ ? declared_tensors() : source_.op->tensors(params_);
    specs_.insert(specs_.end(), shown.begin(), shown.end());
    settle_from(0);
    const bool is_whole = !shown.empty() || !leaves_outputs_out(source_);
    if (is_whole && source_.backward) {
      const size_t forward = specs_.size();
      std::ranges::move(gradient_tensors(source_, specs_), std::back_inserter(specs_));
      settle_from(forward);
    }
    add_parts();
    for (const TensorSource& entry : source_.tensors) {
      if (is_whole && find(entry.name) == nullptr) check_may_be_absent(entry);
    }
    return std::move(specs_);
  }

 private:
  // Each quantised tensor's follow it.
  void add_parts() {
    std::vector<TensorSpec> all;
    for (TensorSpec spec : specs_) {
      if (spec.quantization) spec.quantization->values = working_type(specs_, params_);
      all.push_back(spec);
      if (!spec.quantization) continue;
      for (TensorSpec& part : parts_of(spec)) {
        if (const TensorSource* entry = source_.tensor(part.name)) apply_to_part(part, *entry);
        if (spec.file && source_.file->is_for_running) check_file_of_codes(source_, spec, part);
        all.push_back(std::move(part));
      }
    }
    specs_ = std::move(all);
  }

  // Values of its own make an output's scales an input, unless it says otherwise.
  void apply_to_part(TensorSpec& part, const TensorSource& entry) const {
    const Layout usual = part.layout;
    if (entry.quantized || entry.alias || entry.tolerance.is_set() || entry.sample_axis)
      entry.place.fail(fmt::format("only {} itself has such keys", part.part_of));
    const Role role = entry.role                 ? static_cast<Role>(entry.role.choice(role_names))
                      : entry.fill || entry.file ? Role::input
                                                 : part.role;
    if (role != part.role && (role != Role::input || !(entry.fill || entry.file))) {
      entry.role.fail(fmt::format(R"(expected the role of {}, or "input" with a fill or a file)",
                                  part.part_of));
    }
    part.role = role;
    apply(part, entry);
    if (part.layout.dtype != usual.dtype || part.layout.shape != usual.shape) {
      throw InvalidCase(entry.place,
                        fmt::format(R"(the "quantized" of {} makes {} {} {})", part.part_of,
                                    part.name, name_of(usual.dtype), to_string(usual.shape)));
    }
    if (!entry.strides && !entry.order && !entry.restride) part.layout.strides = usual.strides;
    if (!part.layout.is_nested() && !part.has_own_values())
      throw InvalidCase(entry.place, fmt::format("each block needs its own {}", part.name));
  }

  void settle_from(size_t first) {
    const auto added = std::span(specs_).subspan(first);
    for (TensorSpec& spec : added) {
      const TensorSource* entry = source_.tensor(spec.name);
      if (entry != nullptr && !entry->alias) apply(spec, *entry);
    }
    for (TensorSpec& spec : added) {
      const TensorSource* entry = source_.tensor(spec.name);
      if (entry == nullptr) check_shape(spec, source_.place);
      if (entry != nullptr && entry->alias) apply_alias(spec, *entry);
      if (entry != nullptr && !spec.gradient_of.empty()) check_gradient_shape(spec, *entry);
      finish(spec, entry);
    }
  }

  void check_gradient_shape(const TensorSpec& spec, const TensorSource& entry) {
    const Shape& shape = find(spec.gradient_of)->layout.shape;
    if (spec.layout.shape == shape && is_floating(part_type(spec.layout.dtype)) &&
        !spec.quantization)
      return;
    throw InvalidCase(entry.place,
                      fmt::format("{} must be floating and have the shape of {}, {}; strides of 0 "
                                  "broadcast an upstream gradient",
                                  spec.name, spec.gradient_of, to_string(shape)));
  }

  TensorSpec* find(std::string_view name) {
    const auto found = std::ranges::find(specs_, name, &TensorSpec::name);
    return found == specs_.end() ? nullptr : &*found;
  }

  std::vector<TensorSpec> declared_tensors() const {
    const DType dtype = parse_dtype(params_.text("dtype")).value_or(DType::f32);
    std::vector<TensorSpec> specs;
    for (const TensorSource& entry : source_.tensors) {
      // One with no place only restrides an output that is shown.
      if (names_a_gradient(source_, entry) || names_a_part(source_, entry, params_) || !entry.place)
        continue;
      if (!entry.shape && !entry.file && !entry.alias)
        entry.place.fail("the key \"shape\" is missing");
      const Role role = entry.role    ? static_cast<Role>(entry.role.choice(role_names))
                        : entry.alias ? Role::output
                                      : Role::input;
      specs.push_back(
          {.name = entry.name, .role = role, .layout = {dtype}, .fill = Fill::default_for(dtype)});
    }
    return specs;
  }

  // An entry for the mask is in order wherever some sibling of this case could have one.
  void check_may_be_absent(const TensorSource& entry) const {
    if (names_a_gradient(source_, entry)) return check_gradient_may_be_absent(source_, entry);
    if (names_a_part(source_, entry, params_)) {
      if (entry.from_defaults || source_.variant || !source_.matrix.empty()) return;
      entry.place.fail(R"(the tensor's "quantized" does not ask for this)");
    }
    const PossibleTensor* possible = catalog_of(*source_.op).tensor(entry.name);
    if (possible == nullptr) {
      std::vector<std::string> known = names_of(catalog_of(*source_.op).tensors);
      for (const TensorSpec& spec : specs_) known.push_back(spec.name);
      entry.place.fail(
          unknown_name(fmt::format("{} tensor", source_.op->name()), entry.name, known));
    }
    if (possible->condition.empty() || entry.from_defaults || source_.variant || source_.varied ||
        source_.matrix.contains(possible->condition) || !source_.settings.overrides.empty()) {
      return;
    }
    entry.place.fail(fmt::format("the case has no such tensor unless the param \"{}\" asks for it",
                                 possible->condition));
  }

  void apply_type(TensorSpec& spec, const TensorSource& entry) const {
    if (entry.role && static_cast<Role>(entry.role.choice(role_names)) != spec.role) {
      entry.role.fail("only a custom case can choose a tensor's role");
    }
    if (const DType former = spec.layout.dtype; entry.dtype) {
      spec.layout.dtype = read_dtype(entry.dtype, params_);
      const bool same_values = is_floating(former) == is_floating(spec.layout.dtype) &&
                               (former == DType::boolean) == (spec.layout.dtype == DType::boolean);
      if (custom_ || !same_values) spec.fill = Fill::default_for(spec.layout.dtype);
    }
    spec.quantization =
        read_format(entry, entry.dtype ? std::optional(spec.layout.dtype) : std::nullopt, params_);
    if (spec.quantization) {
      if (entry.alias) entry.alias.fail("a quantized tensor cannot be an alias");
      spec.layout.dtype = spec.quantization->codes;
      spec.fill = Fill::normal(0, 1);
    }
    if (entry.shape) {
      const bool follows_op = source_.varied && !custom_ && !entry.file;
      spec.layout.shape =
          read_shape(entry.shape, params_, follows_op ? &spec.layout.shape : nullptr);
    }
    if (entry.restride && entry.restride->shape) spec.layout.shape = *entry.restride->shape;
  }

  void apply(TensorSpec& spec, const TensorSource& entry) const {
    check_keys_suit_role(spec, entry);
    apply_type(spec, entry);
    if (entry.file) {
      TensorFile file = read_file_name(entry.file, source_.file->folder);
      if (source_.file->is_for_running) fit_to_file(source_, spec, entry, file);
      file.raw_dtype = spec.layout.dtype;
      spec.file = std::move(file);
      if (!spec.quantization) spec.fill = Fill::default_for(spec.layout.dtype);
    }
    lay_out(spec, entry, params_);
    if (spec.quantization) read_block(spec, entry, *source_.op, params_);
    if (entry.fill) spec.fill = read_fill(entry.fill, logical_spec(spec).layout, params_);
    spec.has_declared_fill = static_cast<bool>(entry.fill);
    if (spec.fill.kind == Fill::Kind::every) check_room(spec, entry.fill);
    if (entry.constant) spec.constant = entry.constant.flag();
    if (entry.clobbered) spec.clobbered = entry.clobbered.flag();
    if (entry.probes) spec.probes = entry.probes.flag();
    if (entry.differentiable) spec.differentiable = entry.differentiable.flag();
    if (spec.constant && spec.clobbered) entry.place.fail("a constant tensor cannot be clobbered");
    if (entry.sample_axis)
      spec.sample_axis = read_axis(entry.sample_axis, spec.layout.rank(), params_);
    if (entry.axes) spec.axes = read_axis_names(entry.axes, spec.layout.rank());
  }

  // A neighbour of the case takes as many of the values as it has room for.
  void check_room(const TensorSpec& spec, Node fill) const {
    if (spec.quantization || is_complex(spec.layout.dtype))
      fill.fail("this fill is for plain, real tensors");
    const int64_t needed = std::ssize(values_to_cover(spec.layout.dtype, spec.fill));
    const int64_t held = spec.layout.without_broadcast().count();
    if (needed == 0) fill.fail(fmt::format("{} has no value there", name_of(spec.layout.dtype)));
    if (held < needed && !source_.varied)
      fill.fail(fmt::format("this takes {} elements, but {} has {}", needed, spec.name, held));
  }

  static std::vector<std::string> read_axis_names(Node list, size_t rank) {
    std::vector<std::string> names;
    for (const Node item : list.items()) check_label(names.emplace_back(item.text()), item);
    if (names.size() != rank) list.fail(fmt::format("expected one name for each of {} axes", rank));
    return names;
  }

  static void check_keys_suit_role(const TensorSpec& spec, const TensorSource& entry) {
    if (const Node values = entry.fill ? entry.fill : entry.file; values && !spec.is_read()) {
      values.fail("an output has no values to start from; that is the role \"inout\"");
    }
    if (entry.constant && entry.constant.flag() && spec.is_written()) {
      entry.constant.fail("only an input can be constant");
    }
    if (entry.tolerance.is_set() && !spec.is_written())
      entry.place.fail("only an output has a tolerance");
    if (entry.alias && spec.role != Role::output)
      entry.alias.fail("only an output can be an alias");
  }

  const TensorSpec& aliased_input(Node alias) {
    const TensorSpec* input = find(alias.text());
    if (input == nullptr) alias.fail(unknown_name("tensor", alias.text(), names_of(specs_)));
    if (input->role != Role::input || input->constant || input->quantization)
      alias.fail("expected an input that is not constant or quantized");
    if (std::ranges::find(specs_, input->name, &TensorSpec::alias) != specs_.end()) {
      alias.fail(fmt::format("two outputs overlap, since both are stored in {}", input->name));
    }
    check_shape(*input, alias);
    if (!input->layout.is_nested()) {
      throw InvalidCase(
          alias, fmt::format("the elements of {} overlap, so it cannot be written", input->name));
    }
    return *input;
  }

  void apply_alias(TensorSpec& spec, const TensorSource& entry) {
    const TensorSpec& input = aliased_input(entry.alias);
    if (custom_) spec.layout = input.layout;
    apply(spec, entry);
    if (!entry.strides && !entry.order) spec.layout.strides = input.layout.strides;
    if (!entry.offset) spec.offset = input.offset;
    if (spec.layout != input.layout || spec.offset != input.offset) {
      throw InvalidCase(
          entry.alias,
          fmt::format("{} needs the dtype, shape, strides and offset of {}, in which it is stored",
                      spec.name, input.name));
    }
    spec.alias = input.name;
  }

  std::optional<double> read_bound(Node value) const {
    if (!value) return std::nullopt;
    const double bound = as_real(work_out(value, Arithmetic::real, params_));
    if (!std::isfinite(bound) || bound < 0) value.expected("a finite number of 0 or more");
    return bound;
  }

  void finish(TensorSpec& spec, const TensorSource* entry) const {
    const bool floating = is_floating(part_type(spec.layout.dtype)) || spec.quantization;
    const bool has_values = entry != nullptr && (entry->fill || entry->file);
    spec.generated =
        source_.settings.generate && spec.is_read() && !has_values && (custom_ || !floating);
    if (!spec.is_written()) return;
    const ToleranceSource& given =
        entry != nullptr && entry->tolerance.is_set() ? entry->tolerance : source_.tolerance;
    spec.has_declared_tolerance = given.is_set();
    if (given.is_set()) {
      spec.tolerance = {given.exact, read_bound(given.rtol), read_bound(given.atol),
                        read_bound(given.relative_l2), read_bound(given.ulp)};
    } else if (!floating) {
      spec.tolerance = Tolerance{.exact = true};
    }
  }

  const CaseSource& source_;
  const Params& params_;
  const bool custom_;
  std::vector<TensorSpec> specs_;
};

}  // namespace

std::vector<TensorSpec> build_tensors(const CaseSource& source, const Params& params,
                                      const std::vector<TensorSpec>& shown) {
  return TensorBuilder(source, params).build(shown);
}

bool leaves_outputs_out(const CaseSource& source) {
  const Case& settings = source.settings;
  const bool can_do_without =
      !settings.skip.empty() ||
      ((settings.reference || settings.original) && !source.sequence && !settings.expect_error);
  return is_custom(*source.op) && can_do_without &&
         std::ranges::none_of(source.tensors, [&](const TensorSource& entry) {
           const bool is_written =
               entry.alias ||
               (entry.role && static_cast<Role>(entry.role.choice(role_names)) != Role::input);
           return is_written && !names_a_gradient(source, entry);
         });
}

}  // namespace kg
