// Implements the three clocks of a CUDA case: events, a graph, and the host's wall clock.
#pragma once

#include "device/cuda/runtime.hpp"
#include "device/cuda/windows.hpp"
#include "device/device.hpp"

namespace kg::cuda {

// Times the work that calls queue on the kernel's stream, and looks for work that they put
// anywhere else.
class Timer {
 public:
  Timer(int device, cudaStream_t stream);

  Measurement measure(const std::function<void()>& launch, const MeasureOptions& options);
  // Forgets what earlier measurements showed about the launcher.
  void start_case();

 private:
  Measurement by_its_clock(const std::function<void()>& launch, const MeasureOptions& options);
  Measurement by_wall_clock(const std::function<void()>& launch, bool cold);
  Measurement by_events(const std::function<void()>& launch, const MeasureOptions& options);
  void release_persisting_lines() const;
  void evict_cache();
  void snapshot_now(Windows::Moment moment);
  double wait_for_other_streams();
  std::string untimed_work(double overhang_s);

  cudaStream_t stream_;
  bool can_persist_;  // lines in its L2 cache
  Owned<cudaEvent_t> start_ = create_event();
  Owned<cudaEvent_t> stop_ = create_event();
  int64_t eviction_bytes_;
  std::shared_ptr<std::byte> eviction_buffer_;
  Windows outputs_;
  Windows late_inputs_;
  int expired_holds_ = 0;  // in a row
  int overhangs_ = 0;      // in a row
};

}  // namespace kg::cuda
