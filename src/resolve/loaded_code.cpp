#include "resolve/loaded_code.hpp"

#include <algorithm>

#include "resolve/cache.hpp"
#include "resolve/elf.hpp"
#include "resolve/fingerprint.hpp"
#include "resolve/paths.hpp"

namespace kg {
namespace {

// The folder of the installed package that holds it, or else nothing.
Path package_of(const std::string& file) {
  for (const std::string_view home : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = file.rfind(home); at != std::string::npos)
      return file.substr(0, file.find('/', at + home.size()));
  }
  return {};
}

// Links stay, so that one that is pointed elsewhere shows. Ours do not outlast the run.
Path tidied(const Path& file) {
  const bool climbs = std::find(file.begin(), file.end(), "..") != file.end();
  if (!climbs && !is_within(file, cache_folder())) return file.lexically_normal();
  return real_path(file.parent_path()) / file.filename();
}

}  // namespace

LoadedCode::LoadedCode(const Path& folder, Path target)
    : folder_(folder.lexically_normal()), target_(std::move(target)) {}

void LoadedCode::add(const LoadedFiles& files) {
  const std::lock_guard lock(mutex_);
  if (files.some_are_unknown)
    fingerprints_[path_of("(a library that was closed again)")] = unknown_fingerprint;
  std::set<Path> paths;
  for (const std::string& name : files.names) {
    if (name.starts_with(resource_folder().native() + "/")) continue;
    if (name == target_ && is_within(target_, cache_folder())) continue;
    const Path package = package_of(name);
    paths.insert(package.empty() ? Path(name) : package);
  }
  for (const Path& given : paths) {
    const Path path = tidied(given);
    const Fingerprint now = fingerprint_of(path);
    const auto [recorded, is_new] = fingerprints_.try_emplace(path, now.text);
    // If it has been written since it may have been read, there is no telling what was loaded.
    if (recorded->second != now.text || now.changed_at > files.since)
      recorded->second = unknown_fingerprint;
    if (files.at_start) at_start_.insert(path);
    if (now.text == absent_fingerprint || is_system_file(path) || !package_of(path).empty())
      continue;
    // A package may list its own modules, to find plug-ins.
    if (path.filename() == "__init__.py") add_names(path.parent_path() / "*.py");
    if (is_shared_library(path)) own_libraries_.insert(path);
    if (is_new && !files.at_start)
      own_late_code_.insert(is_shared_library(path) ? read_shared_object(path).code_sha256
                                                    : now.text);
  }
}

void LoadedCode::add_names(const Path& pattern) {
  const Path plain = pattern.lexically_normal();
  if (!fingerprints_.contains(plain)) fingerprints_[plain] = fingerprint_of(plain).text;
}

void LoadedCode::adopt(const std::map<std::string, std::string>& earlier) {
  for (const auto& [name, fingerprint] : earlier) adopted_.try_emplace(name, fingerprint);
}

std::string LoadedCode::name_of(const Path& path) const {
  // An old revision's files have the same names in every run, wherever it is checked out.
  const bool is_near = is_within(path, folder_) ||
                       (is_within(folder_, cache_folder()) && is_within(path, cache_folder()));
  return is_near ? path.lexically_relative(folder_) : path;
}

std::map<std::string, std::string> LoadedCode::record() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> named = adopted_;
  for (const auto& [path, fingerprint] : fingerprints_)
    add_fingerprint(named, name_of(path), fingerprint);
  return named;
}

std::set<Path> LoadedCode::own_libraries() const {
  const std::lock_guard lock(mutex_);
  return own_libraries_;
}

std::set<Path> LoadedCode::installed() const {
  const std::lock_guard lock(mutex_);
  std::set<Path> paths;
  for (const Path& path : at_start_) {
    if (fingerprints_.at(path) != absent_fingerprint &&
        (is_system_file(path) || !package_of(path).empty()))
      paths.insert(path);
  }
  return paths;
}

std::set<std::string> LoadedCode::own_late_code() const {
  const std::lock_guard lock(mutex_);
  return own_late_code_;
}

std::string LoadedCode::first_change_since(
    const std::map<std::string, std::string>& earlier) const {
  for (const auto& [name, fingerprint] : earlier) {
    if (fingerprint_of(path_of(name)).text != fingerprint) return name;
  }
  for (const Path& path : at_start_) {
    if (!earlier.contains(name_of(path))) return name_of(path);
  }
  return "";
}

}  // namespace kg
