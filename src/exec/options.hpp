// Holds the settings that apply to a whole run. Most come straight from the command line's flags.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/evidence.hpp"

namespace kg {

struct RunOptions {
  std::string device;  // overrides the cases'
  int threads = 1;
  double timeout_s = 60;
  double compile_timeout_s = 600;
  std::optional<int64_t>
      memory_limit;  // bytes beyond the tensors; by default, most of what is free
  std::string python;

  bool timing = true;
  std::optional<double> time_budget_s;
  std::optional<double> max_slowdown;       // percent; overrides the cases'
  std::optional<double> max_memory_growth;  // percent; without it memory gets no verdict
  int jobs = 1;                             // cases that are validated at once

  bool ignores_accepted = false;
  bool reuses_oracles = false;  // several candidates will meet the same cases
  bool explore = false;
  bool sanitize = false;
  std::vector<FindingKind> fail_on;
  std::string save;  // the folder to keep tensors in, if any

  std::string probe;                    // to try before the others
  std::vector<std::string> neighbours;  // and the same for these
  // For `debug`: gets each case's failing call, or else the one that was named, or else the first.
  std::function<void(std::shared_ptr<const Scene>)> on_scene;
  std::vector<std::string> debug_flags;  // for the host's compiler

  std::optional<BaseRecord> base;

  // The flags that a repro line must repeat, already quoted.
  std::vector<std::string> repro_flags;
};

constexpr double default_time_budget_s = 3;
constexpr double default_max_slowdown = 2;

}  // namespace kg
