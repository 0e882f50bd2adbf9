#include <algorithm>
#include <cmath>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "suite/case_builder.hpp"
#include "suite/keys.hpp"
#include "suite/tensor_builder.hpp"
#include "suite/tensor_files.hpp"

namespace kg {
namespace {

// A JSON object whose values are already text. JSON libraries give each number of a shape a line.
class Fields {
 public:
  void add(std::string_view key, const std::string& json) {
    parts_.push_back(json_quote(key) + ": " + json);
  }
  void add_if(bool wanted, std::string_view key, const std::string& json) {
    if (wanted) add(key, json);
  }
  size_t size() const { return parts_.size(); }

  std::string on_one_line() const { return "{" + join(parts_, ", ") + "}"; }
  std::string on_lines(const std::string& indent) const {
    const std::string next_line = "\n  " + indent;
    return "{" + next_line + join(parts_, "," + next_line) + "\n" + indent + "}";
  }

 private:
  std::vector<std::string> parts_;
};

std::string json_of(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return json_quote(*text);
  std::string json = to_string(value);
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return json;
  if (std::isnan(*real)) return "NaN";
  if (std::isinf(*real)) return *real > 0 ? "Infinity" : "-Infinity";
  return json.find_first_of(".e") == std::string::npos ? json + ".0" : json;
}

template <typename Range, typename Format>
std::string list_of(const Range& items, Format format) {
  std::vector<std::string> parts;
  parts.reserve(std::size(items));
  for (const auto& item : items) parts.push_back(format(item));
  return "[" + join(parts, ", ") + "]";
}

std::string list_of(const Shape& sizes) {
  return list_of(sizes, [](int64_t size) { return std::to_string(size); });
}

std::string as_written(Node node) {
  if (node.is_array()) return list_of(node.items(), as_written);
  if (!node.is_object()) return node.is_null() ? "null" : json_of(node.scalar());
  Fields fields;
  for (const Member& member : node.members()) fields.add(member.key, as_written(member.value));
  return fields.on_one_line();
}

template <typename Map>
std::string object_of(const Map& values) {
  Fields fields;
  for (const auto& [name, value] : values) fields.add(name, json_of(value));
  return fields.on_one_line();
}

std::string digests_of(const Variables& env) {
  Fields fields;
  for (const auto& [name, value] : env)
    fields.add(name, object_of(Variables{{"digest", digest_of_variable(name, value)}}));
  return fields.on_one_line();
}

template <typename Names, typename Enum>
std::string word_of(const Names& names, Enum value) {
  return json_quote(names[static_cast<size_t>(value)]);
}

void add_tolerance(Fields& fields, const ToleranceSource& tolerance) {
  Fields bounds;
  for (const auto& [name, field] : tolerance_keys()) {
    if (tolerance.*field) bounds.add(name, as_written(tolerance.*field));
  }
  fields.add_if(tolerance.is_set(), "tolerance",
                tolerance.exact ? "\"exact\"" : bounds.on_one_line());
}

// Writes what the user wrote, arithmetic and all, with what vary() and the options changed.
class CaseWriter {
 public:
  CaseWriter(const Case& single, const Path& folder, EnvValues env)
      : case_(single),
        source_(*single.source),
        folder_(folder.empty() ? folder : resolve_path(std::filesystem::current_path(), folder)),
        env_(env) {}

  std::string write() {
    const std::string_view op = source_.op->name();
    fields_.add_if(case_.name != op, "name", json_quote(case_.name));
    fields_.add("op", json_quote(op));
    add_params();
    for_each_kernel(
        case_, [&](const char* key, const KernelSpec& spec) { fields_.add(key, kernel(spec)); });
    add_tensors();
    if (source_.sequence) fields_.add("sequence", as_written(source_.sequence));
    add_tolerance(fields_, source_.tolerance);
    add_settings();
    return fields_.on_lines("") + "\n";
  }

 private:
  std::string path_text(const Path& path) const {
    if (folder_.empty()) return path.string();
    // Only real folders can be left by "..".
    const Path inside = path.lexically_relative(folder_);
    const bool climbs = inside.empty() || *inside.begin() == "..";
    return (climbs ? std::filesystem::proximate(path, folder_) : inside).string();
  }

  void add_params() {
    const GivenParams point = given_point(case_);
    Params params = type_params(source_, point).values;
    const auto is_path = [&](const auto& param) {
      return catalog_of(*source_.op).is_path(param.first);
    };
    // What a file says of the params is written too, so that the case can be read without it.
    const bool reads_files = std::ranges::any_of(params, is_path);
    if (reads_files) params = case_.problem.params.with(params);
    std::erase_if(params, [&](const auto& param) {
      return (!reads_files && !source_.params.contains(param.first)) || point.contains(param.first);
    });
    for (auto& param : params) {
      if (is_path(param))
        param.second = path_text(resolve_path(source_.file->folder, to_string(param.second)));
    }
    fields_.add_if(!params.empty(), "params", object_of(params));

    Fields matrix;  // of one point, which keeps the id
    for (const auto& [name, given] : point) matrix.add(name, "[" + json_of(given.value) + "]");
    fields_.add_if(!point.empty(), "matrix", matrix.on_one_line());
    if (source_.variant) fields_.add("variants", "{" + json_quote(*source_.variant) + ": {}}");
  }

  std::string kernel(const KernelSpec& spec) const {
    const bool needs_folder = !spec.text.starts_with("builtin:") || !spec.build.empty();
    Fields fields;
    fields.add("kernel", json_quote(spec.text));
    if (needs_folder && spec.folder != folder_)
      fields.add("folder", json_quote(path_text(spec.folder)));
    fields.add_if(!spec.params.empty(), "params", object_of(spec.params));
    fields.add_if(!spec.env.empty(), "env",
                  env_ == EnvValues::shown ? object_of(spec.env) : digests_of(spec.env));
    fields.add_if(!spec.flags.empty(), "flags", list_of(spec.flags, json_quote));
    const auto quoted_path = [&](const Path& one) { return json_quote(path_text(one)); };
    fields.add_if(!spec.path.empty(), "path", list_of(spec.path, quoted_path));
    fields.add_if(!spec.files.empty(), "files", list_of(spec.files, quoted_path));
    fields.add_if(!spec.build.empty(), "build", json_quote(spec.build));
    fields.add_if(!spec.framework.empty(), "framework", json_quote(spec.framework));
    if (!spec.adapter.empty()) {
      fields.add("adapter", spec.adapter.starts_with('/') ? quoted_path(spec.adapter)
                                                          : json_quote(spec.adapter));
    }
    return fields.size() == 1 ? json_quote(spec.text) : fields.on_one_line();
  }

  bool is_shown(const TensorSpec& spec) const {
    return source_.show_outputs && spec.role == Role::output && spec.gradient_of.empty();
  }

  // The keys whose values as written would now mean something else, or need a file to be read.
  std::map<std::string, std::string> worked_out(const TensorSource& entry) const {
    std::map<std::string, std::string> values;
    if (entry.file) {
      const TensorFile file = read_file_name(entry.file, source_.file->folder);
      values["file"] = json_quote(path_text(file.path) + (file.key.empty() ? "" : ":" + file.key));
    }
    const TensorSpec* spec = case_.problem.find(entry.name);
    if (spec == nullptr) return values;
    if (entry.file || is_shown(*spec)) values["dtype"] = json_quote(name_of(spec->layout.dtype));
    if (is_shown(*spec))
      values.insert({{"role", R"("output")"}, {"shape", list_of(spec->layout.shape)}});
    const Params& params = case_.problem.params;
    if (entry.file || (entry.shape && (all_literal(entry.shape) ||
                                       read_shape(entry.shape, params) != spec->layout.shape))) {
      values["shape"] = list_of(spec->layout.shape);
    }
    if (entry.restride && entry.restride->shape) values["shape"] = list_of(spec->layout.shape);
    if (entry.order) values["order"] = list_of(read_shape(entry.order, params));
    if (has_literal_strides(entry)) values["strides"] = list_of(spec->layout.strides);
    if (entry.restride && spec->offset != 0) values["offset"] = std::to_string(spec->offset);
    return values;
  }

  std::string tensor(const TensorSource& entry) const {
    const auto replacements = worked_out(entry);
    Fields fields;
    for (const auto& [name, field] : tensor_keys()) {
      if (const auto found = replacements.find(name); found != replacements.end()) {
        fields.add(name, found->second);
      } else if (entry.*field) {
        fields.add(name, as_written(entry.*field));
      }
    }
    add_tolerance(fields, entry.tolerance);
    return fields.on_one_line();
  }

  void add_tensors() {
    Fields tensors;
    const bool built = case_.unbuildable.empty() && !case_.lacks_outputs;
    for (const std::string& name :
         built ? names_of(case_.problem.tensors) : names_of(source_.tensors)) {
      if (const TensorSource* entry = source_.tensor(name)) {
        tensors.add(name, tensor(*entry));
      } else if (is_shown(case_.problem.tensor(name))) {
        tensors.add(name, tensor({name}));
      }
    }
    fields_.add_if(tensors.size() > 0, "tensors", tensors.on_lines("  "));
  }

  void add_timing() {
    const TimingSpec& timing = case_.timing;
    Fields fields;
    if (timing.max_slowdown) fields.add("max_slowdown", json_of(*timing.max_slowdown));
    if (timing.clock) fields.add("clock", word_of(clock_names, *timing.clock));
    if (timing.cache) fields.add("cache", word_of(cache_names, *timing.cache));
    fields_.add_if(!timing.enabled || fields.size() > 0, "timing",
                   timing.enabled ? fields.on_one_line() : "false");
  }

  void add_settings() {
    fields_.add_if(source_.backward, "mode", "\"forward_backward\"");
    if (source_.accumulate) {
      const std::string type = word_of(accumulate_names, *source_.accumulate);
      fields_.add("accumulate", source_.promote_every == 0
                                    ? type
                                    : fmt::format(R"({{"type": {}, "promote_every": {}}})", type,
                                                  source_.promote_every));
    }
    fields_.add_if(source_.storage_intermediates, "intermediates", "\"storage\"");
    fields_.add_if(source_.ignores_nan, "nan", "\"ignore\"");
    fields_.add_if(!case_.device.empty(), "device", json_of(case_.device));
    add_timing();
    fields_.add_if(case_.expect_error, "expect", "\"error\"");
    fields_.add_if(!case_.skip.empty(), "skip", json_quote(case_.skip));
    if (const auto& known = case_.known_failure) {
      fields_.add("known_failure", object_of(Params{{"kind", std::string(name_of(known->kind))},
                                                    {"reason", known->reason}}));
    }
    fields_.add_if(case_.bitwise, "bitwise", "true");
    fields_.add_if(case_.deterministic, "deterministic", "true");
    fields_.add_if(!case_.probes, "probes", "false");
    Fields sizes;
    for (const auto& [name, rule] : case_.sizes)
      sizes.add(name, object_of(Params{{"min", rule.least}, {"multiple_of", rule.multiple_of}}));
    fields_.add_if(sizes.size() > 0, "sizes", sizes.on_one_line());
    fields_.add_if(case_.seed != 0, "seed", std::to_string(case_.seed));
  }

  const Case& case_;
  const CaseSource& source_;
  const Path folder_;
  const EnvValues env_;
  Fields fields_;
};

}  // namespace

std::string to_case_file(const Case& single, const Path& folder, EnvValues env) {
  return CaseWriter(single, folder, env).write();
}

}  // namespace kg
