#include "commands/debug.hpp"

#include "base/text.hpp"
#include "resolve/cache.hpp"
#include "worker/worker.hpp"

namespace kg {
namespace {

bool mentions(const std::string& text, std::string_view word) {
  return text.find(word) != text.npos;
}

}  // namespace

std::vector<std::string> debug_flags_for(const std::string& prefix) {
  // Older tools cannot read Clang's DWARF 5.
  std::vector<std::string> flags{"-g3", "-gdwarf-4"};
#if defined(__x86_64__)
  if (mentions(prefix, "valgrind")) flags.emplace_back("-mno-avx512f");  // it cannot run those
#endif
  return flags;
}

void replay_in_foreground(const Scene& scene, bool is_known_to_fail, std::string prefix) {
  Replay replay = replay_of(scene);
  replay.is_known_to_fail = is_known_to_fail;
  const Path file = new_run_folder("debug") / "replay";
  write_file_atomically(file, serialize(std::move(replay)));
  hold_run_folder_across_exec();

  Process worker = process_for(scene.runs.front()->loadable);
  worker.env[replay_variable] = file;
  if (trim(prefix).empty()) become(worker);

  const Path tool = split(trim(prefix), ' ').front();
  if (tool.filename().string().ends_with("gdb") && !mentions(prefix, "-args")) prefix += " --args";
  std::vector<std::string> words{"/bin/sh", "-c", "exec env " + prefix + R"( "$@")", "sh"};
  // A sanitizer's runtime is for the worker, and not for the tool.
  if (const auto preload = worker.env.extract("LD_PRELOAD"))
    words.insert(words.end(), {"/usr/bin/env", "LD_PRELOAD=" + preload.mapped()});
  worker.arguments.insert(worker.arguments.begin(), words.begin(), words.end());
  become(worker);
}

}  // namespace kg
