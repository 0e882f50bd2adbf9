// Stands in for libnvidia-ml: the few readings that the back end takes.
#include <cstdio>

#include "calls.hpp"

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

}  // extern "C"
