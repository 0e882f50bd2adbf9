// What the driver knows of devices. It opens none itself, and asks a worker instead.
#pragma once

#include <mutex>

#include "base/params.hpp"
#include "worker/loadable.hpp"

namespace kg {

// With the variables that a worker for this device needs.
Loadable on_device(Loadable loadable, const std::string& device);

class Devices {
 public:
  struct Probe {
    Params facts;
    std::string unavailable;  // why this machine has no such device; empty when it has
  };

  explicit Devices(double timeout_s);

  const Probe& probe(const std::string& device);
  // What those that have been opened say of themselves.
  Params facts() const;

 private:
  double timeout_s_;
  mutable std::mutex mutex_;
  std::map<std::string, Probe> probes_;
};

}  // namespace kg
