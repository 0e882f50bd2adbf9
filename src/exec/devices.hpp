// Keeps what the driver knows of devices. It opens none itself, and asks a worker instead.
#pragma once

#include <mutex>

#include "worker/worker.hpp"

namespace kg {

// With the variables that a worker for this device needs.
Loadable on_device(Loadable loadable, const std::string& device);

class Devices {
 public:
  struct Probe {
    Params facts;
    std::string unavailable;  // why this machine has no such device; empty when it has

    bool admits_one_process() const { return facts.contains("gpu_one_worker"); }
  };

  explicit Devices(double timeout_s);

  const Probe& probe(const std::string& device);
  // What those that have been opened say of themselves.
  Params facts() const;

  // A card that admits one process is this worker's, until it is vacated.
  void occupy(std::weak_ptr<Worker> worker);
  void vacate();

 private:
  double timeout_s_;
  mutable std::recursive_mutex mutex_;
  std::weak_ptr<Worker> occupant_;
  std::map<std::string, Probe> probes_;
};

}  // namespace kg
