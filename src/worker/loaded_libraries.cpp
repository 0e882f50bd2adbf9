#include "worker/loaded_libraries.hpp"

#include <link.h>

#include <mutex>
#include <set>

#include "base/process.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

struct Counts {
  uint64_t loads = 0;
  uint64_t unloads = 0;
};

Counts current_counts() {
  Counts counts;
  const auto read = [](dl_phdr_info* first, size_t /*size*/, void* result) {
    *static_cast<Counts*>(result) = {first->dlpi_adds, first->dlpi_subs};
    return 1;
  };
  ::dl_iterate_phdr(read, &counts);
  return counts;
}

std::vector<std::string> current_names() {
  std::vector<std::string> names;
  const auto add = [](dl_phdr_info* object, size_t /*size*/, void* result) {
    static_cast<std::vector<std::string>*>(result)->emplace_back(object->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(add, &names);
  return names;
}

struct Ledger {
  std::mutex mutex;
  Counts counts;
  std::set<std::string> seen;
  std::vector<Path> unreported;
  bool missed_one = false;

  void update() {
    const Counts now = current_counts();
    missed_one = missed_one || now.unloads != counts.unloads;
    if (std::exchange(counts, now).loads == now.loads) return;
    for (const std::string& name : current_names()) {
      if (!seen.insert(name).second) continue;
      std::error_code gone;
      if (name.empty()) unreported.push_back(std::filesystem::read_symlink("/proc/self/exe", gone));
      if (name.find('/') != std::string::npos)
        unreported.push_back(std::filesystem::absolute(name, gone));
    }
  }
};

// Never destroyed, since libraries are still closed as the process exits.
Ledger& ledger() {
  static auto* const only = new Ledger;
  return *only;
}

}  // namespace

void report_libraries(Reply& reply, bool at_start) {
  const std::scoped_lock lock(ledger().mutex);
  ledger().update();
  // What happens at the start happens again in the next run, and is checked there.
  reply.unloaded_unseen = std::exchange(ledger().missed_one, false) && !at_start;
  for (const Path& library : std::exchange(ledger().unreported, {})) {
    reply.loaded.push_back(library);
    if (at_start) continue;
    for (const std::string& folder : split(variable("LD_LIBRARY_PATH"), ':')) {
      std::error_code gone;
      if (!folder.empty())
        reply.loaded.push_back(std::filesystem::absolute(folder / library.filename(), gone));
    }
  }
}

int close_noted_library(int (*close)(void*), void* library) {
  std::unique_lock lock(ledger().mutex);
  ledger().update();
  lock.unlock();  // its destructors may close others
  const int status = close(library);
  lock.lock();
  ledger().counts.unloads = current_counts().unloads;
  return status;
}

}  // namespace kg
