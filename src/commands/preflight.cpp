#include "commands/preflight.hpp"

#include "base/text.hpp"
#include "model/op.hpp"
#include "resolve/paths.hpp"

namespace kg {

std::vector<Path> data_files(const Case& one) {
  std::vector<Path> files;
  for (const TensorSpec& spec : one.problem.tensors) {
    if (spec.file) files.push_back(spec.file->path);
  }
  for (Path& file : one.problem.op->files(one.problem)) files.push_back(std::move(file));
  return files;
}

std::vector<Path> named_files(const KernelSpec& spec) {
  std::vector<Path> files = spec.files;
  files.push_back(spec.folder / spec.text.substr(0, spec.text.rfind(':')));
  map_flag_paths(spec.flags, spec.folder,
                 [&](const Path& path) { return files.emplace_back(path); });
  for (const std::string& word : split(spec.build, ' ')) files.push_back(spec.folder / word);
  return files;
}

std::vector<Path> source_files(const Kernel& kernel) {
  std::vector<Path> files;
  files.reserve(kernel.record.sources.size());
  for (const auto& source : kernel.record.sources)
    files.push_back(kernel.spec.folder / source.first);
  return files;
}

}  // namespace kg
