#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace kg {
namespace {

namespace fs = std::filesystem;

struct InitOptions {
  Path folder;
  std::string language = "c";
};

std::vector<std::string> names_within(const Path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// A language is a folder of templates, one of which is cases.json.
Path templates_for(const std::string& language) {
  const Path root = resource_folder() / "templates";
  const std::vector<std::string> known = names_within(root);
  const std::string name = lowercase(language) == "c++" ? "cpp" : lowercase(language);
  if (std::ranges::find(known, name) == known.end()) {
    throw Error("--language: expected one of {} but got \"{}\"", join(known, ", "), language);
  }
  return root / name;
}

void create_file(const Path& path, const std::string& content) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) throw system_error(path.string());
  write_all(file.get(), content, path);
}

int init(const InitOptions& options) {
  const Path templates = templates_for(options.language);
  std::vector<std::string> names = names_within(templates);
  std::erase_if(names, [&](const std::string& name) { return fs::is_directory(templates / name); });
  std::error_code problem;
  for (const std::string& name : names) {
    if (const Path path = options.folder / name; fs::exists(fs::symlink_status(path, problem))) {
      throw Error("{} exists already, so nothing was written; name another folder", path.string());
    }
  }
  if (!options.folder.empty() && !fs::create_directories(options.folder, problem) && problem) {
    throw Error("{}: {}", options.folder.string(), problem.message());
  }
  for (const std::string& name : names) {
    create_file(options.folder / name, read_file(templates / name));
    fmt::print("Wrote {}\n", (options.folder / name).string());
  }
  fmt::print("\nNow run:\n  kernelgate gate {}\n",
             shell_quote((options.folder / "cases.json").string()));
  return 0;
}

}  // namespace

Action declare_init(Arguments& arguments) {
  const auto options = std::make_shared<InitOptions>();
  arguments.option("folder", "[DIR]", store(options->folder),
                   "Where to write; the working folder by default");
  arguments.option("--language", "NAME", store(options->language),
                   "c (the default), cpp, cuda or python");
  return [options] { return init(*options); };
}

}  // namespace kg
