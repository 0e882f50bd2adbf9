#include <cstdlib>

#include "base/text.hpp"
#include "suite/keys.hpp"

namespace kg {
namespace {

struct KernelDraft {
  KernelSpec& spec;
  GivenParams& params;
  const CaseFile& file;
};

void read_spelling(KernelDraft& kernel, Node value) {
  kernel.spec.text = trim(value.text());
  if (kernel.spec.text.empty()) value.expected("a kernel such as \"flash.cpp:attention\"");
}

void read_env(KernelDraft& kernel, Node value) {
  for (const auto& [name, setting] : value.members()) {
    check_label(name, setting);
    if (name.find('=') != std::string::npos) setting.fail("a variable's name cannot hold \"=\"");
    kernel.spec.env.erase(name);
    if (!setting.find("digest")) {
      if (!setting.is_null()) kernel.spec.env[name] = to_string(setting.scalar());
    } else if (const char* inherited = std::getenv(name.c_str())) {
      kernel.spec.env[name] = inherited;
    } else if (kernel.file.is_for_running) {
      setting.fail("reports leave a variable's value out; export it, or write the value here");
    }
  }
}

void read_flags(KernelDraft& kernel, Node value) {
  std::vector<std::string>& flags = kernel.spec.flags;
  flags.clear();
  if (value.is_text()) {
    flags = split(value.text(), ' ');
    std::erase(flags, "");
  } else {
    for (const Node flag : value.items()) flags.push_back(flag.text());
  }
}

std::vector<Path> read_paths(const KernelDraft& kernel, Node value) {
  std::vector<Path> paths;
  if (value.is_null()) return paths;
  for (const Node path : value.one_or_many())
    paths.push_back(resolve_path(kernel.file.folder, path.text()));
  return paths;
}

void read_framework(KernelDraft& kernel, Node value) {
  constexpr auto names = std::to_array<std::string_view>({"torch", "numpy", "jax", "mlx"});
  kernel.spec.framework = value.is_null() ? "" : names[value.choice(names)];
}

void read_adapter(KernelDraft& kernel, Node value) {
  std::string& adapter = kernel.spec.adapter = value.is_null() ? "" : trim(value.text());
  const size_t colon = adapter.rfind(':');
  if (colon == std::string::npos && !value.is_null()) value.expected("FILE.py:FUNCTION");
  const Path file = adapter.substr(0, colon);
  if (file.extension() == ".py" || file.extension() == ".pkl")
    adapter = resolve_path(kernel.file.folder, adapter);
}

constexpr auto keys = std::to_array<Key<KernelDraft>>({
    {"kernel", read_spelling},
    {"folder",
     [](KernelDraft& k, Node v) { k.spec.folder = resolve_path(k.file.folder, v.text()); }},
    {"params", [](KernelDraft& k, Node v) { read_params(k.params, v); }},
    {"env", read_env},
    {"flags", read_flags},
    {"path", [](KernelDraft& k, Node v) { k.spec.path = read_paths(k, v); }},
    {"files", [](KernelDraft& k, Node v) { k.spec.files = read_paths(k, v); }},
    {"build", [](KernelDraft& k, Node v) { k.spec.build = v.is_null() ? "" : v.text(); }},
    {"framework", read_framework},
    {"adapter", read_adapter},
});

}  // namespace

std::vector<std::string> kernel_key_names() { return names_of(keys); }

const GivenParams& CaseSource::params_of_kernel(std::string_view key) const {
  static const GivenParams none;
  const auto found = kernel_params.find(key);
  return found == kernel_params.end() ? none : found->second;
}

void read_kernel(std::optional<KernelSpec>& kernel, GivenParams& params, const CaseFile& file,
                 Node layer) {
  if (!layer.is_object()) {  // only objects merge
    kernel.reset();
    params.clear();
    if (layer.is_null()) return;
  }
  KernelDraft draft{kernel ? *kernel : kernel.emplace(), params, file};
  if (draft.spec.folder.empty()) draft.spec.folder = file.folder;
  if (!layer.is_object()) return read_spelling(draft, layer);
  for (const Member& member : layer.members()) find_key(keys, member).read(draft, member.value);
}

Path resolve_path(const Path& folder, const Path& path) {
  // ".." stays, because it leaves a linked folder by another way than it came.
  Path resolved;
  for (const Path& part : folder / path) {
    if (!part.empty() && part != ".") resolved /= part;
  }
  return resolved;
}

}  // namespace kg
