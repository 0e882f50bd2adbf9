/* Waiting on the clock, so that a test chooses how long a call takes. */
#pragma once

#include <time.h>

static inline double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static inline void spin_us(double us) {
  for (const double end = now_us() + us; now_us() < end;) continue;
}
