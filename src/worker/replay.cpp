#include "worker/replay.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/safe_text.hpp"

namespace kg {
namespace {

int serve_steps(Replay replay, const Answer& answer) {
  std::vector<Descriptor> arenas;
  arenas.reserve(replay.arena_bytes.size());
  for (const int64_t bytes : replay.arena_bytes)
    arenas.push_back(shared_memory("kernelgate tensors", bytes));
  for (ReplayStep& step : replay.steps) {
    for (const Patch& patch : std::exchange(step.patches, {})) {
      ::lseek(arenas.at(patch.arena).get(), patch.offset, SEEK_SET);
      write_all(arenas[patch.arena].get(), patch.bytes, "shared memory");
    }
    const Reply reply = answer({"candidate", std::move(step.request)}, arenas);
    if (reply.ok()) continue;
    fmt::print(stderr, "kernelgate: {}: {}\n",
               reply.failure ? name_of(*reply.failure) : "unsupported",
               printable_lines(reply.message));
    return 1;
  }
  fmt::print(stderr, "kernelgate: the call has returned\n");
  return replay.is_known_to_fail ? 1 : 0;
}

}  // namespace

int replay(const Path& file, const Answer& answer) {
  ::unsetenv(replay_variable);  // the kernel may start workers of its own
  try {
    return serve_steps(parse_replay(read_file(file, SIZE_MAX)), answer);
  } catch (const Error& error) {
    fmt::print(stderr, "kernelgate: {}\n", error.what());
    return 2;
  }
}

}  // namespace kg
