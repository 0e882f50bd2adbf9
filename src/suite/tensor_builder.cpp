#include "suite/tensor_builder.hpp"

#include <algorithm>
#include <cmath>

#include "ops/registry.hpp"
#include "suite/gradient_tensors.hpp"
#include "suite/keys.hpp"
#include "suite/params.hpp"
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
    if (shown.empty() && leaves_outputs_out(source_)) return std::move(specs_);
    if (source_.backward) {
      const size_t forward = specs_.size();
      std::ranges::move(gradient_tensors(source_, specs_), std::back_inserter(specs_));
      settle_from(forward);
    }
    for (const TensorSource& entry : source_.tensors) {
      if (find(entry.name) == nullptr) check_may_be_absent(entry);
    }
    return std::move(specs_);
  }

 private:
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
    if (spec.layout.shape == shape && is_floating(spec.layout.dtype)) return;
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
      if (names_a_gradient(source_, entry) || !entry.place) continue;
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

  DType read_dtype(Node value) const {
    const auto param = params_.find(value.text());
    const auto dtype =
        parse_dtype(param != params_.end() ? to_string(param->second) : value.text());
    if (!dtype) value.fail(unknown_name("dtype", value.text(), names_of(all_dtypes)));
    return *dtype;
  }

  const Layout& stored_layout(const TensorFile& file, DType raw_dtype, Node place) const {
    auto& headers = source_.file->tensor_headers;
    const auto key = std::tuple(file.path, file.key, raw_dtype);
    if (const auto known = headers.find(key); known != headers.end()) return known->second;
    try {
      return headers.emplace(key, inspect({file.path, file.key, raw_dtype})).first->second;
    } catch (const Error& error) {
      place.fail(error.what());
    }
  }

  void fit_to_file(Layout& layout, const TensorSource& entry, const TensorFile& file) const {
    const Layout& stored = stored_layout(file, layout.dtype, entry.file);
    const auto differs = [&](std::string_view wanted, std::string_view got) {
      return fmt::format("expected {} to be {} but {} holds {}", entry.name, wanted,
                         entry.file.text(), got);
    };
    if (custom_ && !entry.dtype) layout.dtype = stored.dtype;
    if (layout.dtype != stored.dtype && !(is_floating(layout.dtype) && is_floating(stored.dtype))) {
      entry.file.fail(differs(name_of(layout.dtype), name_of(stored.dtype)) +
                      "; only floats are converted");
    }
    // Whether an op's tensor may be smaller, as a mask may, is for the op to say.
    if (!entry.shape && (custom_ || broadcasts_to(stored.shape, layout.shape)))
      layout.shape = stored.shape;
    if (layout.shape != stored.shape) {
      throw InvalidCase(entry.file, differs(to_string(layout.shape), to_string(stored.shape)));
    }
  }

  void apply_type(TensorSpec& spec, const TensorSource& entry) const {
    if (entry.role && static_cast<Role>(entry.role.choice(role_names)) != spec.role) {
      entry.role.fail("only a custom case can choose a tensor's role");
    }
    if (const DType former = spec.layout.dtype; entry.dtype) {
      spec.layout.dtype = read_dtype(entry.dtype);
      const bool same_values = is_floating(former) == is_floating(spec.layout.dtype) &&
                               (former == DType::boolean) == (spec.layout.dtype == DType::boolean);
      if (custom_ || !same_values) spec.fill = Fill::default_for(spec.layout.dtype);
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
      if (source_.file->is_for_running) fit_to_file(spec.layout, entry, file);
      file.raw_dtype = spec.layout.dtype;
      spec.file = std::move(file);
      spec.fill = Fill::default_for(spec.layout.dtype);
    }
    lay_out(spec, entry, params_);
    if (entry.fill) spec.fill = read_fill(entry.fill, spec.layout, params_);
    spec.has_declared_fill = static_cast<bool>(entry.fill);
    if (spec.fill.kind == Fill::Kind::every) check_room(spec, entry.fill);
    if (entry.constant) spec.constant = entry.constant.flag();
    if (entry.clobbered) spec.clobbered = entry.clobbered.flag();
    if (entry.probes) spec.probes = entry.probes.flag();
    if (entry.differentiable) spec.differentiable = entry.differentiable.flag();
    if (spec.constant && spec.clobbered) entry.place.fail("a constant tensor cannot be clobbered");
    if (entry.sample_axis) spec.sample_axis = read_axis(entry.sample_axis, spec.layout.rank());
    if (entry.axes) spec.axes = read_axis_names(entry.axes, spec.layout.rank());
  }

  // A neighbour of the case takes as many of the values as it has room for.
  void check_room(const TensorSpec& spec, Node fill) const {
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

  int read_axis(Node value, size_t rank) const {
    const int64_t axis = work_out_whole(value, params_);
    const auto axes = static_cast<int64_t>(rank);
    if (axis < -axes || axis >= axes)
      value.expected(fmt::format("an axis of a tensor of rank {}", rank));
    return static_cast<int>(axis < 0 ? axis + axes : axis);
  }

  const TensorSpec& aliased_input(Node alias) {
    const TensorSpec* input = find(alias.text());
    if (input == nullptr) alias.fail(unknown_name("tensor", alias.text(), names_of(specs_)));
    if (input->role != Role::input || input->constant)
      alias.fail("expected an input that is not constant");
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
    const bool floating = is_floating(spec.layout.dtype);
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
