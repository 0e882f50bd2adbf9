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

constexpr const char* schema_name = "case.schema.json";

struct InitOptions {
  Path folder;
  std::string language = "c";  // a folder of templates, one of which is cases.json
};

std::vector<std::string> names_within(const Path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void create_file(const Path& path, const std::string& content) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) throw system_error(path.string());
  write_all(file.get(), content, path);
}

int init(const InitOptions& options) {
  const Path templates = resource_folder() / "templates" / options.language;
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
  // Beside the case file, so that "$schema" works offline and in every checkout of the project.
  if (const Path schema = options.folder / schema_name; !fs::exists(fs::symlink_status(schema))) {
    create_file(schema, read_file(resource_folder() / "schemas" / schema_name));
    fmt::print("Wrote {}, for editors\n", schema.string());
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
  const std::vector<std::string> languages{"c", "cpp", "cuda", "python"};
  const auto take = [languages, options](const std::string& name) {
    options->language = languages[parse_choice(lowercase(name) == "c++" ? "cpp" : name, languages)];
  };
  arguments.option("--language", join(languages, "|"), take, "The kernel's language (default c)");
  return [options] { return init(*options); };
}

}  // namespace kg
