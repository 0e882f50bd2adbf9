#pragma once

#include <cstddef>
#include <string>

#include "base/clock.hpp"

namespace kg {

// On standard error: a bar on a terminal, and elsewhere a line now and then.
class Progress {
 public:
  explicit Progress(size_t total);
  Progress(const Progress&) = delete;
  ~Progress();

  // Call before each case.
  void show(size_t done, const std::string& next_id);

 private:
  size_t total_;
  bool on_terminal_;
  Stopwatch watch_;
  double next_update_s_;
};

}  // namespace kg
