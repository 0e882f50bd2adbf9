// Stands in for libnvidia-ml: the few readings that the back end takes.
#include <unistd.h>

#include <cstdio>

#include "calls.hpp"
#include "memory.hpp"

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  std::snprintf(text, length, "simulated");
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* /*address*/, void** card) {
  static int the_card;
  *card = &the_card;
  return 0;
}

int nvmlDeviceGetClockInfo(void* /*card*/, int /*domain*/, unsigned* mhz) {
  *mhz = sim::setting("KERNELGATE_SIM_CLOCK_MHZ", sim::kPeakMhz);
  return 0;
}

int nvmlDeviceGetCurrentClocksEventReasons(void* /*card*/, unsigned long long* reasons) {
  *reasons = sim::setting("KERNELGATE_SIM_CLOCK_REASONS", 0);
  return 0;
}

struct ProcessInfo {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

// Another process shares the card, and holds more at each reading.
int nvmlDeviceGetComputeRunningProcesses_v3(void* /*card*/, unsigned* count, ProcessInfo* all) {
  static unsigned long long others = 0;
  all[0] = {0, others += 1ULL << 30, 0, 0};
  all[1] = {static_cast<unsigned>(getpid()), sim::used_bytes(), 0, 0};
  *count = 2;
  return 0;
}

}  // extern "C"
